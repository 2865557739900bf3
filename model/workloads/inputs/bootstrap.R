# Bootstrap intervals for a logistic regression.
set.seed(as.integer(Sys.getenv("AAD_SEED")))
deadline <- Sys.time() + as.numeric(Sys.getenv("AAD_SECONDS"))
rows <- sample(2000:60000, 1)
x <- matrix(rnorm(rows * 12), rows)
y <- rbinom(rows, 1, plogis(x %*% rnorm(12, sd = 0.3)))
estimates <- NULL
while (Sys.time() < deadline) {
  drawn <- sample(rows, replace = TRUE)
  estimates <- rbind(estimates, coef(glm(y[drawn] ~ x[drawn, ], family = binomial)))
}
print(apply(estimates, 2, quantile, c(0.025, 0.975)))
