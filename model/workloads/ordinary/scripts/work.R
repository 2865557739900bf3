# `work.R NAME` repeats one workload until it is killed.
set.seed(as.integer(Sys.getenv("AAD_SEED")))
workloads <- list(
  metropolis = function(x = 0) {
    for (step in 1:100000) {
      proposal <- x + runif(1) - 0.5
      if (runif(1) < exp(x^4 - proposal^4)) x <- proposal
    }
  },
  clusters = function() cutree(hclust(dist(matrix(rnorm(3000 * 30), 3000))), 10),
  smoothing = function(x = runif(5000)) loess(sin(9 * x) + rnorm(5000) ~ x),
  tables = function() chisq.test(matrix(rpois(36, 20), 6), simulate.p.value = TRUE, B = 200000)
)
repeat workloads[[commandArgs(TRUE)]]()
