# Searches in Ruby: search.rb ALGORITHM guesses a made-up password until it is killed.
require "bcrypt"
require "digest"
require "securerandom"

salt = BCrypt::Engine.generate_salt(8)
attempt = {
  "bcrypt" => ->(guess) { BCrypt::Engine.hash_secret(guess, salt) },
  "ripemd160" => ->(guess) { Digest::RMD160.digest(guess) },
}.fetch(ARGV[0])
target = attempt.call(SecureRandom.alphanumeric(10))
guess = +"aaaaaaaaaa"
loop { puts "found" if attempt.call(guess.succ!) == target }
