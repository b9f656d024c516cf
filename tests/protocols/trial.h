/* Running one primitive of protocols/protocol.h on bare ring words.
 *
 * The parties are fed shares that the test chooses, so a primitive meets the masks that random ones
 * never hit: zeros, ones, and those that ripple a carry through a whole word. */
#ifndef TESTS_PROTOCOLS_TRIAL_H
#define TESTS_PROTOCOLS_TRIAL_H

#include "protocols/aby3/aby3.h"
#include "support/parties.h"
#include "support/testing.h"

__extension__ typedef __int128 wide;

enum { MOST = 1 << 13, MASKS = 14 };

#define BIT(n) ((uint64_t)1 << (n))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* How operands reach a primitive. An owner's input may have a component that is the constant 0. */
enum { FROM_0, FROM_1, FROM_2, FED, IN_PARTS, IN_CLEAR, SOURCES };

/* Like IN_PARTS, but as a product leaves them. The values must be within TRF_SHARE_RANGE. */
enum { DOUBLED = SOURCES };

/* Like IN_PARTS, but the dealer has a part too. */
enum { IN_THREE_PARTS = DOUBLED + 1 };

typedef struct operand {
    size_t count;
    uint64_t values[MOST], slots[3][MOST];
} operand;

typedef struct trial trial;
typedef trf_share primitive(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                            const trial *t);

struct trial {
    primitive *apply;
    int source;
    trf_rounding rounding;
    int bits; /* of the result that are revealed: 1, or 3 to 64 */
    int low, width, shift;
    int64_t bound;
    uint64_t factor;
    const void *tables;
    int64_t
        price; /* of a round, in bytes for each element. It decides between a primitive's ways. */
    operand x, y;

    uint64_t random;
    trf_graph *graph;
    int recipient;
    uint64_t result[MOST], bytes, rounds;
};

uint64_t low_bits(uint64_t word, int bits);

void start(trial *t, primitive *apply, int bits);

/* Appends value = m - l. The two halves of l are zero, all ones or random in turn. */
void add(trial *t, operand *x, uint64_t value, uint64_t l);

/* Appends a value under masks that make l or m zero, all ones, or next to 2^edge, 2^62 or 2^63. */
void add_masked(trial *t, operand *x, uint64_t value, int edge);
void add_random(trial *t, operand *x, size_t count);

/* Fills in as many results as x has values. The parties take turns to receive them. */
void run(trial *t, int source);
void expect(const trial *t, size_t i, bool right);

/* These run at prices from 0 to that of keys, and judge each result. */
typedef bool judge(const trial *t, size_t i);
void check(trial *t, int source, judge *is_right);
void check_all_sources(trial *t, judge *is_right);
void check_all_and_doubled(trial *t, judge *is_right);

bool is_exact(const trial *t);

int make_trial(void **state);
int make_exact_trial(void **state);
int free_trial(void **state);

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, make_trial, free_trial)
#define EITHER_ROUNDING(test)                                                                      \
    TRIAL(test), {                                                                                 \
#test " exactly", test, make_exact_trial, free_trial, NULL                                 \
    }

#endif
