import java.io.OutputStream;
import java.math.BigInteger;
import java.nio.file.*;
import java.security.*;
import java.util.*;
import java.util.random.RandomGenerator;
import java.util.stream.*;

/** `Work NAME [ARGUMENTS...]` repeats one workload until it is killed. */
public class Work {
    static final Random random = new Random(Long.parseLong(System.getenv("AAD_SEED")));
    static volatile Object result;

    static double oscillators() {
        double[] phases = random.doubles(400, 0, 6.28).toArray();
        for (int step = 0; step < 50; step++)
            for (int i = 0; i < phases.length; i++)
                for (double other : phases) phases[i] += 1e-4 * Math.sin(other - phases[i]);
        return phases[0];
    }

    static int knapsack() {
        int[] best = new int[100_000];
        for (int item = 0; item < 500; item++)
            for (int weight = 1 + random.nextInt(900), value = random.nextInt(900), room = 99_999; room >= weight; room--)
                best[room] = Math.max(best[room], best[room - weight] + value);
        return best[99_999];
    }

    static int words(String file) throws Exception {
        try (Stream<String> lines = Files.lines(Path.of(file))) {
            return lines.flatMap(line -> Arrays.stream(line.split(" ")))
                .collect(Collectors.groupingBy(word -> word, Collectors.counting())).size();
        }
    }

    static long ruin(String generator) {
        RandomGenerator coin = RandomGenerator.of(generator);
        long ruined = 0;
        for (int gambler = 0; gambler < 10_000; gambler++) {
            int purse = 50;
            while (purse > 0 && purse < 100) purse += coin.nextInt(2) * 2 - 1;
            if (purse == 0) ruined++;
        }
        return ruined;
    }

    static List<String> digests(String algorithm, String folder) throws Exception {
        List<String> sums = new ArrayList<>();
        try (DirectoryStream<Path> files = Files.newDirectoryStream(Path.of(folder))) {
            for (Path file : files) {
                MessageDigest digest = MessageDigest.getInstance(algorithm);
                Files.copy(file, new DigestOutputStream(OutputStream.nullOutputStream(), digest));
                sums.add(HexFormat.of().formatHex(digest.digest()));
            }
        }
        return sums;
    }

    public static void main(String[] arguments) throws Exception {
        while (true)
            result = switch (arguments[0]) {
                case "oscillators" -> oscillators();
                case "knapsack" -> knapsack();
                case "words" -> words(arguments[1]);
                case "ruin" -> ruin(arguments[1]);
                case "primes" -> new BigInteger(1500, random).nextProbablePrime();
                case "digests" -> digests(arguments[1], arguments[2]);
                default -> throw new IllegalArgumentException("no workload is named " + arguments[0]);
            };
    }
}
