% Phase separation by the Cahn-Hilliard equation, with a spectral method.
rand("state", str2double(getenv("AAD_SEED")));
fftw("threads", 1);
n = 64 * randi([2, 12]);
k = [0:n/2, 1-n/2:-1] * 2 * pi / n;
k2 = k' .^ 2 + k .^ 2;
u = 0.1 * (rand(n) - 0.5);
began = tic;
step = 0;
while toc(began) < str2double(getenv("AAD_SECONDS"))
  u = real(ifft2((fft2(u) - 0.1 * k2 .* fft2(u .^ 3 - u)) ./ (1 + 0.1 * k2 .^ 2)));
  step += 1;
  if mod(step, 2000) == 0
    save("-binary", "field.mat", "u");
  end
end
