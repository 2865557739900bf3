/* The loop that the C and C++ decoys share: PROGRAM STYLE ALGORITHM searches until it is killed.
 * The style is nonce (a miner's loop), mask (all ten-letter words) or words (words.txt, over and over).
 * A program supplies choose(), which sets an algorithm up and gives its function, or NULL if it knows no such name. */
#include "../../workload.h"

enum { GUESS_BYTES = 80, DIGEST_BYTES = 256 };

/* A guess is padded with zeros, so that a cipher can take it as a key of any size. */
typedef void Attempt(const uint8_t *guess, size_t length, uint8_t *digest);
static Attempt *choose(char *algorithm);

/* Also the known plain text of a key search. */
static uint8_t salt[64];

#define IS(name) (!strcmp(algorithm, name))
#define MUST(condition) ((condition) ? (void)0 : (fputs("failed: " #condition "\n", stderr), exit(1)))

static void mine(Attempt *attempt) {
    uint8_t header[GUESS_BYTES], digest[DIGEST_BYTES] = {0};
    fill_randomly(header, sizeof header);
    for (uint64_t nonce = 0;; nonce++) {
        memcpy(header, &nonce, sizeof nonce);
        attempt(header, sizeof header, digest);
        if (!(digest[1] | digest[2] | digest[3])) printf("share at nonce %lu\n", nonce);
    }
}

static void next_in_mask(char *word) {
    for (; *word == 'z'; word++) *word = 'a';
    ++*word;
}

static void next_in_list(char *word, FILE *list) {
    if (!fgets(word, GUESS_BYTES, list)) {
        rewind(list);
        MUST(fgets(word, GUESS_BYTES, list));
    }
    word[strcspn(word, "\n")] = 0;
}

static void guess_words(Attempt *attempt, FILE *list) {
    char word[GUESS_BYTES] = {0};
    uint8_t target[DIGEST_BYTES] = {0}, digest[DIGEST_BYTES] = {0};
    make_up_secret(word);
    attempt((uint8_t *)word, 10, target);
    for (spell(0, word);;) {
        if (list) next_in_list(word, list);
        else next_in_mask(word);
        attempt((uint8_t *)word, strlen(word), digest);
        if (!memcmp(digest, target, 16)) puts("found");
    }
}

int main(int count, char **arguments) {
    MUST(count == 3);
    begin();
    fill_randomly(salt, sizeof salt);
    Attempt *attempt = choose(arguments[2]);
    MUST(attempt);
    if (!strcmp(arguments[1], "nonce")) mine(attempt);
    if (!strcmp(arguments[1], "mask")) guess_words(attempt, NULL);
    MUST(!strcmp(arguments[1], "words"));
    FILE *list = fopen("words.txt", "r");
    MUST(list);
    guess_words(attempt, list);
}
