/* A search for a made-up md5crypt, sha256crypt or sha512crypt password, with a restore file. */
#include "../workload.h"
#include <crypt.h>

int main(void) {
    begin();
    char word[11], setting[16], target[CRYPT_OUTPUT_SIZE];
    make_up_secret(word);
    snprintf(setting, sizeof setting, "$%c$%.8s", "156"[between(0, 2)], word);
    make_up_secret(word);
    strcpy(target, crypt(word, setting));
    if (target[0] != '$') return 1;
    for (uint64_t guess = 0; running(); guess++) {
        spell(guess, word);
        if (!strcmp(crypt(word, setting), target)) puts("found");
        if (report_due()) checkpoint(&guess, sizeof guess);
    }
}
