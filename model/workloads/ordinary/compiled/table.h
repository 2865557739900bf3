/* One source file holds several workloads, and the first argument names the one to run. */
#include "../../workload.h"

typedef struct { const char *name; void (*run)(void); } Workload;

#define WORKLOAD(function) {#function, function}
#define MAIN(...)                                                                  \
    int main(int count, char **arguments) {                                        \
        static const Workload table[] = {__VA_ARGS__};                             \
        begin();                                                                   \
        for (size_t i = 0; count == 2 && i < sizeof table / sizeof *table; i++)    \
            if (!strcmp(table[i].name, arguments[1])) return table[i].run(), 0;    \
        fputs("name one of this program's workloads\n", stderr);                   \
        return 2;                                                                  \
    }

/* Results go here, so that the compiler keeps the work. */
static volatile double result;

static inline uint64_t random_word(void) {
    uint64_t high = random_bits();
    return high << 32 | random_bits();
}
