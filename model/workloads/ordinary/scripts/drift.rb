# Genetic drift in a small population, until it is killed.
random = Random.new(Integer(ENV.fetch("AAD_SEED")))
loop do
  population = (1..500).map { |founder| { allele: "a#{founder}", fitness: 1 + random.rand / 10 } }
  200.times do
    population = population.map { population.sample(2, random: random).max_by { |parent| parent[:fitness] }.dup }
    population.group_by { |child| child[:allele] }.transform_values(&:size)
  end
end
