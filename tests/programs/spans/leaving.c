// Calls that leave a function by other ways than its own return. `leaving NAME` calls NAME 100 times.
// A call that finishes causes 10 page faults, and 10 more come between calls.

#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))

static char *fresh;
static jmp_buf escape;

PROBED void touch(int pages) {
    for (; pages > 0; pages--, fresh += getpagesize()) {
        *(volatile char *)fresh = 1;
    }
}

// Every fourth call never returns.
PROBED void jumps(int number) {
    touch(10);
    if (number % 4 == 0) {
        longjmp(escape, 1);
    }
}

PROBED void tail(int pages) { touch(pages); }

PROBED void pong(int pages);

PROBED void ping(int pages) {
    if (pages > 0) {
        touch(1);
        pong(pages - 1);
    }
}

PROBED void pong(int pages) { ping(pages); }

PROBED void into_library(int microseconds) {
    touch(10);
    usleep(microseconds);
}

PROBED void through_pointer(void (*work)(int)) { work(10); }

// Called only through a pointer, so that nothing tells where it returns to.
PROBED void callback(int microseconds) { usleep(microseconds); }

PROBED void empty(void) {}

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "";
    size_t size = 2000 * (size_t)getpagesize();
    fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(fresh, size, MADV_NOHUGEPAGE);
    static void (*volatile registered)(int) = callback;
    for (volatile int number = 0; number < 100; number++) {
        if (strcmp(name, "jumps") == 0) {
            if (setjmp(escape) == 0) {
                jumps(number);
            }
        } else if (strcmp(name, "tail") == 0) {
            tail(10);
        } else if (strcmp(name, "ping") == 0) {
            ping(10);
        } else if (strcmp(name, "into_library") == 0) {
            into_library(1000);
        } else if (strcmp(name, "through_pointer") == 0) {
            through_pointer(touch);
        } else if (strcmp(name, "callback") == 0) {
            registered(1000);
        } else {
            empty();
        }
        touch(10);
    }
    return 0;
}
