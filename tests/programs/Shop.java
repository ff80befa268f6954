import java.lang.management.ManagementFactory;

/** Works in one method, called by another. */
final class Shop {
    static long total;

    static void addUp() {
        for (int i = 0; i < 100_000; i++) {
            total += i ^ total;
        }
    }

    static void checkOut() {
        for (int i = 0; i < 10; i++) {
            addUp();
        }
    }

    public static void main(String[] words) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 500_000_000L;
        while (threads.getCurrentThreadCpuTime() < end) {
            checkOut();
        }
    }
}
