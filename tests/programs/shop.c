// Spends CPU time at the end of paths that are hard to follow or to name. It is in C, and built
// by each test, because those paths come from GCC, the C library and the linker's flags.
//
// Usage: shop PATH MILLISECONDS [LIBRARY...]. -DHOT=name renames the function that does the work.

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot
#endif

#define FRAME __attribute__((noipa))
#define INLINE inline __attribute__((always_inline))

static long budget_ns;
static volatile long sink;

static INLINE long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

#define SPEND(work) \
    for (long end = cpu_ns() + budget_ns; cpu_ns() < end;) \
        for (int i = 0; i < 50000; i++) work

static INLINE void inner_inlined(void) { SPEND(sink += i); } // the hot line

static INLINE void outer_inlined(void) { inner_inlined(); }

FRAME void exported_neighbour(void) { sink++; }

FRAME static void HOT(void) { outer_inlined(); }

FRAME static int compare(const void *a, const void *b) {
    HOT();
    return a < b;
}

FRAME static void by_callback(void) {
    int pair[2] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
}

FRAME static void handler(int number) {
    HOT();
    sink = number;
}

FRAME static void by_signal(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

FRAME static void by_vdso(void) {
    struct timespec now;
    SPEND(clock_gettime(CLOCK_MONOTONIC, &now));
}

FRAME static void by_plt(void) {
    const char *volatile text = "";
    SPEND(sink = strlen(text));
}

FRAME static void by_kernel(void) { SPEND(sink = getppid()); }

FRAME static void *by_thread(void *result) {
    HOT();
    return result;
}

FRAME static void by_recursion(int depth) {
    volatile char locals[16] = {0};
    depth > 1 ? by_recursion(depth - 1) : HOT();
    sink = locals[0];
}

// Its unwind table is an expression, not an offset.
FRAME static void by_realigning(int size) {
    _Alignas(64) volatile char aligned[64] = {0};
    volatile char sized[size];
    sized[0] = aligned[0];
    HOT();
    sink = sized[0];
}

// As OpenSSL's assembly does, it keeps its frame in a register that its callee leaves alone.
void by_assembly(void);
#ifdef __x86_64__
__asm__(".text; .type count_down, @function; count_down: .cfi_startproc;"
        "mov $1000, %ecx; 1: dec %ecx; jnz 1b; ret;"
        ".cfi_endproc; .size count_down, . - count_down;"
        ".type by_assembly, @function; by_assembly: .cfi_startproc;"
        "mov %rsp, %rax; .cfi_def_cfa_register %rax; and $-64, %rsp; call count_down;"
        "mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret;"
        ".cfi_endproc; .size by_assembly, . - by_assembly");
#else
FRAME void by_assembly(void) { sink++; }
#endif

FRAME static void by_large_frame(void) {
    volatile char locals[2 << 20];
    for (size_t at = 0; at < sizeof locals; at += 1024) locals[at] = 0;
    HOT();
    sink = locals[0];
}

#ifdef __GLIBC__
FRAME static void by_coroutine(void) {
    static char stack[64 << 10];
    ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &back;
    makecontext(&coroutine, HOT, 0);
    swapcontext(&back, &coroutine);
}
#endif

// Nothing in its code tells where its caller is.
FRAME static void by_never_returning(void) {
    HOT();
    exit(0);
}

// On x86-64: sub $8, %rsp; call *%rdi; add $8, %rsp; ret. Python 3.12 generates the like.
FRAME static void by_stub(void) {
    static const char code[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
    void *page = mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*volatile stub)(void (*)(void)) = memcpy(page, code, sizeof code);
    stub(HOT);
}

FRAME void plugin(long nanoseconds) {
    budget_ns = nanoseconds;
    HOT();
}

FRAME static void by_dlopen(char **paths) {
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        void (*run)(long) = dlsym(library, "plugin");
        printf("%p\n", (void *)run);
        run(budget_ns);
        dlclose(library);
    }
}

int main(int count, char **words) {
    const char *path = words[1];
    budget_ns = atol(words[2]) * 1000000;
    if (!strcmp(path, "plain")) HOT();
    if (!strcmp(path, "large")) {
        HOT();
        by_large_frame();
    }
#ifdef __GLIBC__
    if (!strcmp(path, "coroutine")) by_coroutine();
#endif
    if (!strcmp(path, "exit")) by_never_returning();
    if (!strcmp(path, "stub")) by_stub();
    if (!strcmp(path, "dlopen")) by_dlopen(words + 3);
    if (!strcmp(path, "gated")) {
        void *library = count > 3 ? dlopen(words[3], RTLD_NOW) : NULL;
        fputs("ready\n", stderr);
        getchar();
        library ? ((void (*)(long))dlsym(library, "plugin"))(budget_ns) : HOT();
    }
    if (!strcmp(path, "all")) {
        pthread_t thread;
        by_callback();
        by_signal();
        by_vdso();
        by_plt();
        by_kernel();
        by_realigning(count);
        SPEND(by_assembly());
        pthread_create(&thread, NULL, by_thread, NULL);
        pthread_join(thread, NULL);
        by_recursion(500);
    }
    return 0;
}
