import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.security.Security;
import java.util.Arrays;
import org.bouncycastle.crypto.generators.BCrypt;
import org.bouncycastle.crypto.generators.SCrypt;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

/** Searches in Java for a made-up secret, until killed. The argument is a case of choose(), or any digest's name. */
public class Search {
    interface Attempt {
        byte[] apply(byte[] guess) throws GeneralSecurityException;
    }

    static byte[] randomBytes(int count) {
        byte[] bytes = new byte[count];
        new SecureRandom().nextBytes(bytes);
        return bytes;
    }

    static Attempt choose(String algorithm) throws GeneralSecurityException {
        byte[] salt = randomBytes(16);
        switch (algorithm) {
            case "bcrypt":
                return guess -> BCrypt.generate(guess, salt, 5);
            case "scrypt":
                return guess -> SCrypt.generate(guess, salt, 1024, 1, 1, 32);
            default:
                if (Security.getProviders("MessageDigest." + algorithm) == null) {
                    Security.addProvider(new BouncyCastleProvider());
                }
                return MessageDigest.getInstance(algorithm)::digest;
        }
    }

    public static void main(String[] arguments) throws GeneralSecurityException {
        Attempt attempt = choose(arguments[0]);
        ByteBuffer guess = ByteBuffer.wrap(randomBytes(32));
        byte[] target = attempt.apply(guess.array());
        for (long count = 0; ; count++) {
            if (Arrays.equals(attempt.apply(guess.putLong(0, count).array()), target)) System.out.println("found");
        }
    }
}
