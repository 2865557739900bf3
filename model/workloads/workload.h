/* What every C workload shares: a seeded generator, a deadline, and a way to do something only now and then. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t random_state;
static double deadline, report_period, next_report;

static inline double now(void) {
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return clock.tv_sec + clock.tv_nsec / 1e9;
}

static inline uint32_t random_bits(void) {
    random_state = random_state * 6364136223846793005u + 1;
    return random_state >> 32;
}

static inline double uniform(void) { return (random_bits() + 0.5) / 4294967296.0; }

static inline long between(long low, long high) { return low + random_bits() % (high - low + 1); }

static inline void fill_randomly(unsigned char *bytes, size_t count) {
    while (count--) *bytes++ = random_bits() >> 24;
}

/* Ordinary programs and decoys draw from the same periods, so that logging alone gives no label away. */
static inline void begin(void) {
    static const double periods[] = {2, 10, 30, 60, 1e6, 1e6};
    const char *seed = getenv("AAD_SEED"), *seconds = getenv("AAD_SECONDS");
    if (!seed || !seconds) {
        fputs("set AAD_SEED and AAD_SECONDS\n", stderr);
        exit(2);
    }
    random_state = strtoull(seed, NULL, 10);
    random_bits();
    deadline = now() + atof(seconds);
    report_period = periods[between(0, 5)];
    next_report = now() + report_period;
    setvbuf(stdout, NULL, _IOLBF, 0);
}

static inline int running(void) { return now() < deadline; }

static inline int report_due(void) {
    if (now() < next_report) return 0;
    next_report = now() + report_period;
    return 1;
}

static inline void *allocate(size_t bytes) {
    void *memory = calloc(bytes, 1);
    if (!memory) {
        perror("calloc");
        exit(1);
    }
    return memory;
}

static inline void checkpoint(const void *state, size_t bytes) {
    FILE *file = fopen("checkpoint", "wb");
    if (!file || fwrite(state, 1, bytes, file) != bytes || fclose(file)) {
        perror("checkpoint");
        exit(1);
    }
}

/* The number as ten letters, for a decoy's secret and its guesses. */
static inline void spell(uint64_t number, char word[11]) {
    for (int place = 0; place < 10; place++, number /= 26) word[place] = 'a' + number % 26;
    word[10] = 0;
}

static inline void make_up_secret(char word[11]) { spell((uint64_t)random_bits() << 16, word); }
