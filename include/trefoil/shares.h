/* Share files: one party's shares of named tensors, sealed to one key. docs/files.md has the
 * format.
 *
 * A sharing NAME is the three files NAME.0, NAME.1 and NAME.2. Files of any size are written and
 * read in bounded memory. One thread at a time uses a reader, a writer or a splitter. Functions
 * that return a pointer return NULL on failure, and every free function accepts NULL. */
#ifndef TREFOIL_SHARES_H
#define TREFOIL_SHARES_H

#include "trefoil/cluster.h"
#include "trefoil/graph.h"

typedef struct trf_share_reader trf_share_reader;
typedef struct trf_share_writer trf_share_writer;
typedef struct trf_splitter trf_splitter;

#define TRF_MAX_SHARED_TENSORS 1000000
#define TRF_MAX_SHARED_NAME 4096       /* bytes */
#define TRF_MAX_SHARING_NOTE (1 << 20) /* bytes */

/* What trf_input_shared needs to know of a tensor. */
typedef struct trf_shared_tensor {
    const char *name;
    trf_shape shape;
    trf_kind kind;
    int fraction_bits; /* 0 for integers and bits */
} trf_shared_tensor;

/* What the three files of a sharing have in common. Start from TRF_SHARING(...). */
typedef struct trf_sharing {
    size_t size;
    /* Tells this sharing from every other. Parties that write one take it from
     * trf_party_common_random; parties that read one compare it with trf_party_agree. */
    uint8_t id[16];
    const trf_shared_tensor *tensors; /* with different names */
    size_t tensor_count;
    const void *note; /* anything that all three may know, such as a checkpoint's step */
    size_t note_bytes;
} trf_sharing;

#define TRF_SHARING(...) (&(trf_sharing){.size = sizeof(trf_sharing), __VA_ARGS__})

/* ---- One party's file. `first` and `second` are the words described at trf_feed_shares. ---- */

/* Starts the file of `party` at `path`, which appears only when it is committed, and which only the
 * holder of `recipient`'s secret key can read. */
TRF_API trf_share_writer *trf_share_writer_open(const char *path, const trf_sharing *sharing,
                                                int party, trf_public_key recipient,
                                                trf_error *error);

/* The same for a job's result. After the tensors it takes one more element: the job's overflow bit,
 * from trf_overflowed and trf_read_shares. If that is set, the sharing cannot be put together. */
TRF_API trf_share_writer *trf_share_writer_open_guarded(const char *path,
                                                        const trf_sharing *sharing, int party,
                                                        trf_public_key recipient, trf_error *error);

/* trf_share_writer_open for a file that the holder of `key` keeps for itself, and that nobody else
 * can make. */
TRF_API trf_share_writer *trf_share_writer_open_own(const char *path, const trf_sharing *sharing,
                                                    int party, const trf_key *key,
                                                    trf_error *error);

/* A hash that only the holder of `key` can compute. It may name a file after secret contents. */
TRF_API void trf_key_tag(const trf_key *key, const void *data, size_t bytes, uint8_t tag[16]);

/* Appends `count` elements: the tensors follow one another, each in row-major order. */
TRF_API TRF_CHECKED trf_status trf_share_writer_write(trf_share_writer *writer,
                                                      const uint64_t *first, const uint64_t *second,
                                                      size_t count, trf_error *error);

/* Fails unless every element has been written. */
TRF_API TRF_CHECKED trf_status trf_share_writer_commit(trf_share_writer *writer, trf_error *error);

/* Without a commit before, nothing is left on disk. */
TRF_API void trf_share_writer_free(trf_share_writer *writer);

/* Says whose shares a file holds and whose key opens it. It needs no key. */
TRF_API TRF_CHECKED trf_status trf_share_file_inspect(const char *path, int *party,
                                                      trf_public_key *recipient, trf_error *error);

/* Checks the file's version, key, length and list of tensors. Shares are checked as they are read.
 */
TRF_API trf_share_reader *trf_share_reader_open(const char *path, const trf_key *key,
                                                trf_error *error);
TRF_API void trf_share_reader_free(trf_share_reader *reader);

/* The sharing lasts as the reader. A party must check that the number is its own. */
TRF_API const trf_sharing *trf_share_reader_sharing(const trf_share_reader *reader);
TRF_API int trf_share_reader_party(const trf_share_reader *reader);

/* Whether the file is from trf_share_writer_open_own. Anyone with the public key can make the rest.
 */
TRF_API bool trf_share_reader_authentic(const trf_share_reader *reader);

/* Whether the file is from trf_share_writer_open_guarded. It also gives this party's shares of the
 * overflow bit, or zeros, where the pointers are not NULL. A program that computes on such a
 * sharing should feed them to an input, and give that to trf_overflow_if. */
TRF_API bool trf_share_reader_overflow(const trf_share_reader *reader, uint64_t *first,
                                       uint64_t *second);

/* The tensor of that name or, if `name` is NULL, the file's only one. It lasts as the reader. */
TRF_API const trf_shared_tensor *trf_share_reader_find(const trf_share_reader *reader,
                                                       const char *name, trf_error *error);

/* Reads `count` elements of that tensor from element `start` on. Any order will do. */
TRF_API TRF_CHECKED trf_status trf_share_reader_read(trf_share_reader *reader, const char *name,
                                                     int64_t start, size_t count, uint64_t *first,
                                                     uint64_t *second, trf_error *error);

/* Checks every byte of the file now, as before resuming from a checkpoint. */
TRF_API TRF_CHECKED trf_status trf_share_reader_verify(trf_share_reader *reader, trf_error *error);

/* Writes the same shares, and any overflow bit, for another key. Whoever can open two parties'
 * files knows the values. */
TRF_API TRF_CHECKED trf_status trf_share_reseal(trf_share_reader *reader, const char *path,
                                                trf_public_key recipient, trf_error *error);

/* ---- For an owner or a recipient who need not be a party ---- */

/* Starts NAME.0, NAME.1 and NAME.2, each sealed to its party in `cluster`. The id in `sharing` is
 * ignored for a random one. A real tensor has the fraction bits of a precision, whose range it is
 * then held to, or twice those if that is above TRF_MAX_PRECISION. */
TRF_API trf_splitter *trf_splitter_open(const char *name, const trf_sharing *sharing,
                                        const trf_cluster *cluster, trf_error *error);

/* Splits the next `count` values with fresh randomness. Each must fit its tensor's kind and range.
 */
TRF_API TRF_CHECKED trf_status trf_splitter_write(trf_splitter *splitter, const double *values,
                                                  size_t count, trf_error *error);
TRF_API TRF_CHECKED trf_status trf_splitter_commit(trf_splitter *splitter, trf_error *error);
TRF_API void trf_splitter_free(trf_splitter *splitter);

/* Puts together `count` values of a tensor, from element `start` on, out of the files of two or
 * three different parties. It fails unless they are of one sharing and agree where they overlap.
 * It gives TRF_ERROR_RANGE if the sharing's overflow bit is set. */
TRF_API TRF_CHECKED trf_status trf_shares_join(trf_share_reader *const *readers,
                                               size_t reader_count, const char *name, int64_t start,
                                               size_t count, double *values, trf_error *error);

/* ---- PaddleFL's NAME.part0, NAME.part1 and NAME.part2, which are not sealed ---- */

/* Start from TRF_PADDLE_OPTIONS(.record = ...). */
typedef struct trf_paddle_options {
    size_t size;
    trf_shape record;    /* of one record, without the leading 2 */
    bool single;         /* the files hold one record, which is the tensor, as for a weight */
    const char *tensor;  /* the tensor's name; default "data" */
    trf_parties parties; /* whose files to convert; default all three */
    const char *label;   /* required unless all three: text from which each party derives the id */
} trf_paddle_options;

#define TRF_PADDLE_OPTIONS(...)                                                                    \
    (&(trf_paddle_options){.size = sizeof(trf_paddle_options), __VA_ARGS__})

/* Makes the sharing `name`, of one tensor [records, record...] with 16 fraction bits, out of the
 * same words as `paddle_name`. Parts that do not belong together are refused. */
TRF_API TRF_CHECKED trf_status trf_paddle_import(const char *paddle_name, const char *name,
                                                 const trf_cluster *cluster,
                                                 const trf_paddle_options *options,
                                                 trf_error *error);

/* Writes the part of each reader's party, with one record a step of the tensor's first dimension
 * or, with `single`, one in all. A tensor with more than 16 fraction bits has to be put together,
 * rounded and split again: that takes two readers or three, and writes all three parts.
 *
 * Parts cannot carry an overflow bit. With two readers or three, one that is set gives
 * TRF_ERROR_RANGE; one reader alone cannot see it. */
TRF_API TRF_CHECKED trf_status trf_paddle_export(trf_share_reader *const *readers,
                                                 size_t reader_count, const char *tensor,
                                                 bool single, const char *paddle_name,
                                                 trf_error *error);

#endif
