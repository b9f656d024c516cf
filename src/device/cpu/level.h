/* A level is the set of kernels compiled for one instruction set. */
#ifndef TRF_DEVICE_CPU_LEVEL_H
#define TRF_DEVICE_CPU_LEVEL_H

#include <openssl/types.h>
#include <stdalign.h>

#include "base/integers.h"
#include "device/device.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read as little-endian bytes");

/* An AES-128 key: round keys for the processor's instructions, or else a context for OpenSSL. */
typedef struct trf_cipher {
    alignas(16) uint8_t rounds[11][16];
    EVP_CIPHER_CTX *context;
    bool failed; /* OpenSSL has refused a call */
} trf_cipher;

enum {
    TRF_POINT_CIPHER = TRF_RANDOM_KEYS,
    TRF_CIPHERS,
    TRF_SCRATCH_BYTES = 2 << 20, /* one huge page */
};

/* AES and bit packing, which need extensions of their own. `first` is a multiple of 64, `count` at
 * most TRF_TILE, and `packed` points to the word where the elements start. */
typedef struct trf_codecs {
    bool (*set_key)(trf_cipher *cipher, const uint8_t key[16]);

    /* Encrypts `words` / 2 blocks. */
    void (*encrypt)(trf_cipher *cipher, uint64_t *out, const uint64_t *in, int64_t words);

    /* `stream` is the upper half of the counter blocks. */
    void (*random)(trf_cipher *cipher, uint64_t *out, uint64_t stream, int64_t first,
                   int64_t count);

    void (*pack)(uint64_t *packed, const uint64_t *in, int64_t width, int64_t count);

    /* `packed` holds `readable` >= `count` elements. */
    void (*unpack)(uint64_t *out, const uint64_t *packed, int64_t width, int64_t count,
                   int64_t readable);
} trf_codecs;

/* What one thread works with. Nothing in `scratch` lasts from one task to the next. */
typedef struct trf_worker {
    trf_cipher ciphers[TRF_CIPHERS];
    const trf_codecs *codecs;
    void *scratch;
    uint64_t run;
} trf_worker;

typedef struct trf_cpu_job trf_cpu_job;

/* Does the job's items in [first, first + count). */
typedef void trf_task(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count);

/* A kernel, prepared as items that can be done in any order and at the same time. */
struct trf_cpu_job {
    const trf_kernel *kernel;
    trf_task *task;
    int64_t first, items; /* the items to do */
    int64_t grain;        /* a thread takes `grain` items at a time */
    double cycles;        /* roughly, of all items */
    union {
        const struct trf_chain_code *program;
        const struct trf_walk *walks; /* one for each part of a scatter */
        const struct trf_product *product;
    };
};

struct trf_product_block;

/* The packed method of products, compiled for one way to multiply. */
typedef struct trf_arithmetic {
    uint32_t bits;     /* how many low bits of the results are right */
    int rows, columns; /* of the register tile */
    int steps;         /* of k, that the tile takes at once */
    double cycles;     /* for a vector of multiply-adds, where a plain one of whole words takes 1 */
    void (*multiply)(struct trf_product_block *work);

    /* Runs the tile on operands in L1 and returns the number of multiply-adds done. */
    int64_t (*spin_tile)(int64_t repeats);
} trf_arithmetic;

typedef struct trf_level {
    const char *name;
    int lanes;                                       /* words in a vector */
    int tile_rows, tile_vectors;                     /* the register tile of unpacked products */
    trf_task *tasks[TRF_KERNEL_COMPARISON_WALK + 1]; /* by kind of kernel */
    const trf_codecs *codecs;
    const trf_arithmetic *halves, *narrow, *words; /* by rising width; the first two may be NULL */
} trf_level;

/* The items of a PLANES job are blocks of this many words. */
enum { TRF_PLANES_BLOCK = 512 };

/* Those of a SUM_ROWS job are so many results by so many columns of one table. */
enum { TRF_SUM_RESULTS = 256, TRF_SUM_COLUMNS = 128 };

extern const trf_level trf_portable_level, trf_avx2_level, trf_avx512_level;

extern const trf_codecs trf_portable_codecs, trf_avx2_codecs, trf_vaes_codecs, trf_avx512_codecs;

extern const trf_arithmetic trf_portable_words, trf_avx2_words, trf_avx2_halves, trf_avx512_words,
    trf_avx512_halves, trf_ifma_narrow, trf_ifma_split;

/* The level, with the codecs and the arithmetics that suit this processor. */
trf_status trf_level_find(trf_cpu_level wanted, trf_level *level, trf_error *error);

#endif
