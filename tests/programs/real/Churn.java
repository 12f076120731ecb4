import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Compiled loops, garbage and threads, with the null checks and stack overflows that the JVM leaves to SIGSEGV. */
public class Churn {
    static long churn(long seed) throws InterruptedException {
        TreeMap<Long, long[]> cells = new TreeMap<>();
        long sum = 0;
        for (int i = 0; i < 600_000; i++) {
            seed = seed * 6364136223846793005L + 1;
            long[] replaced = cells.put(seed >>> 52, i % 5000 == 0 ? null : new long[] {seed, i});
            try {
                sum += replaced[0];
            } catch (NullPointerException absent) {
                sum++;
            }
        }
        Thread.sleep(10);
        try {
            return descend(sum);
        } catch (StackOverflowError expected) {
            return sum;
        }
    }

    static long descend(long value) {
        return descend(value + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        List<Future<Long>> results = new ArrayList<>();
        for (long seed : new long[] {1, 2, 3, 4, 5, 6}) results.add(pool.submit(() -> churn(seed)));
        System.gc();
        for (Future<Long> result : results) System.out.println(result.get());
        pool.shutdown();
    }
}
