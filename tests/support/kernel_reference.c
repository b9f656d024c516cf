#include "support/kernel_reference.h"

#include <openssl/evp.h>
#include <string.h>

#include "support/testing.h"

typedef unsigned __int128 wide;

static EVP_CIPHER_CTX *new_cipher(const uint8_t *key) {
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    assert_non_null(cipher);
    assert_int_equal(EVP_EncryptInit_ex(cipher, EVP_aes_128_ecb(), NULL, key, NULL), 1);
    return cipher;
}

static wide aes(EVP_CIPHER_CTX *cipher, wide block) {
    int bytes;
    assert_int_equal(EVP_EncryptUpdate(cipher, (uint8_t *)&block, &bytes, (uint8_t *)&block, 16),
                     1);
    return block;
}

static int64_t position(const trf_view *view, int64_t step) {
    int64_t at = view->offset;
    for (int64_t i = view->rank - 1; i >= 0; step /= view->axes[i--].size)
        at += step % view->axes[i].size * view->axes[i].stride;
    return at;
}

static uint64_t get_bit(const uint64_t *words, uint64_t bit) {
    return words[bit / 64] >> bit % 64 & 1;
}

/* Bits must be put in order: the first of a word clears the rest. */
static void put_bit(uint64_t *words, uint64_t bit, uint64_t value) {
    words[bit / 64] = (bit % 64 ? words[bit / 64] : 0) | value << bit % 64;
}

static uint64_t read_slot(trf_slot slot, const uint64_t *registers, int64_t i) {
    if (slot.kind == TRF_SLOT_CONSTANT)
        return slot.constant;
    return slot.kind == TRF_SLOT_REGISTER ? registers[slot.number] : slot.memory[i];
}

static uint64_t evaluate(const trf_instruction *in, uint64_t a, uint64_t b, uint64_t i,
                         EVP_CIPHER_CTX **ciphers, uint64_t run) {
    uint64_t result = 0;
    switch (in->op) {
    case TRF_OP_ADD: return a + b;
    case TRF_OP_SUB: return a - b;
    case TRF_OP_MUL: return a * b;
    case TRF_OP_MULHI: return (uint64_t)((wide)a * b >> 64);
    case TRF_OP_AND: return a & b;
    case TRF_OP_OR: return a | b;
    case TRF_OP_XOR: return a ^ b;
    case TRF_OP_SHL: return a << b % 64;
    case TRF_OP_SHR: return a >> b % 64;
    case TRF_OP_SAR: return a >> 63 ? ~(~a >> b % 64) : a >> b % 64;
    case TRF_OP_ROTL: return (uint64_t)(((wide)a << 64 | a) << b % 64 >> 64);
    case TRF_OP_RANDOM: {
        wide block = (wide)(run << TRF_STREAM_BITS | in->immediate) << 64 | i / 2;
        return (uint64_t)(aes(ciphers[in->key], block) >> i % 2 * 64);
    }
    case TRF_OP_GATHER: return in->memory[position(in->view, (int64_t)i)];
    case TRF_OP_TAKE: return in->memory[a < in->immediate ? a : in->immediate - 1];
    case TRF_OP_BITSUM:
        for (uint64_t k = 0; k < in->immediate; k++, a /= 256)
            result += in->memory[256 * k + a % 256];
        return result;
    case TRF_OP_UNPACK:
        for (uint64_t k = 0; k < in->immediate; k++)
            result |= get_bit(in->memory, i * in->immediate + k) << k;
        return result;
    default: return a;
    }
}

static void chain(const trf_chain *k, const uint8_t keys[TRF_RANDOM_KEYS][16], uint64_t run) {
    EVP_CIPHER_CTX *ciphers[TRF_RANDOM_KEYS];
    for (int i = 0; i < TRF_RANDOM_KEYS; i++)
        ciphers[i] = new_cipher(keys[i]);
    uint64_t registers[TRF_MAX_CHAIN] = {0};
    for (int64_t i = 0; i < k->count; i++)
        for (const trf_instruction *in = k->instructions; in < k->instructions + k->length; in++) {
            uint64_t result = evaluate(in, read_slot(in->a, registers, i),
                                       read_slot(in->b, registers, i), (uint64_t)i, ciphers, run);
            if (in->op == TRF_OP_PACK)
                for (uint64_t bit = 0; bit < in->immediate; bit++)
                    put_bit(in->dst.memory, (uint64_t)i * in->immediate + bit, result >> bit & 1);
            else if (in->dst.kind == TRF_SLOT_REGISTER)
                registers[in->dst.number] = result;
            else
                in->dst.memory[i] = result;
        }
    for (int i = 0; i < TRF_RANDOM_KEYS; i++)
        EVP_CIPHER_CTX_free(ciphers[i]);
}

static void scatter(const trf_scatter *k) {
    memset(k->out, 0, (size_t)k->count * sizeof *k->out);
    for (const struct trf_scatter_part *p = k->parts; p < k->parts + k->part_count; p++) {
        int64_t steps = 1;
        for (int64_t i = 0; i < p->view->rank; i++)
            steps *= p->view->axes[i].size;
        for (int64_t i = 0; i < steps; i++)
            k->out[position(p->view, i)] += p->in[i];
    }
}

static void contract(const trf_contract *k) {
    const trf_contraction *x = k->contraction;
    int64_t outputs = 1, steps = 1, index[TRF_MAX_AXES] = {0};
    for (int64_t i = 0; i < x->rank; i++) {
        steps *= x->axes[i].size;
        outputs *= x->axes[i].c ? x->axes[i].size : 1;
    }
    memset(k->c, 0, (size_t)outputs * sizeof *k->c);
    int64_t a = x->a_offset, b = x->b_offset, c = 0;
    while (steps--) {
        k->c[c] += k->a[a] * k->b[b];
        for (int64_t i = x->rank - 1; i >= 0; i--) {
            int64_t move = index[i] + 1 < x->axes[i].size ? 1 : -index[i];
            index[i] += move;
            a += move * x->axes[i].a;
            b += move * x->axes[i].b;
            c += move * x->axes[i].c;
            if (move == 1)
                break;
        }
    }
}

static void sum_rows(const trf_sum_rows *k) {
    const trf_lookup_shape s = k->shape;
    uint64_t *out = k->out;
    for (int64_t t = 0; t < s.tables; t++)
        for (int64_t i = 0; i < s.count; i++)
            for (int64_t j = 0; j < s.columns; j++) {
                uint64_t sum = 0;
                for (int64_t r = 0, bit = i * s.rows; r < s.rows; r++, bit++)
                    if (k->bits[bit / 64] >> bit % 64 & 1)
                        sum += k->tables[(t * s.rows + r) * s.columns + j];
                *out++ = sum;
            }
}

static void planes(const trf_planes *k) {
    for (int64_t p = 0; p < k->plane_count; p++)
        for (int64_t i = 0; i < k->count; i++)
            put_bit(k->out + p * ((k->count + 63) / 64), (uint64_t)i,
                    k->in[i] >> k->positions[p] & 1);
}

/* Point functions in the notation of their paper: a seed s and a control bit t. */
typedef struct node {
    wide s;
    unsigned t;
} node;

static wide seed_at(const uint64_t *words) {
    return ((wide)words[1] << 64 | words[0]) >> 1 << 1;
}

static node grow(EVP_CIPHER_CTX *cipher, wide s, unsigned way) {
    wide hash = aes(cipher, s + way) ^ (s + way);
    return (node){hash >> 1 << 1, (unsigned)(hash & 1)};
}

static node child(EVP_CIPHER_CTX *cipher, node parent, const uint64_t *words, size_t bits,
                  size_t level, unsigned way) {
    node next = grow(cipher, parent.s, way);
    if (parent.t) {
        next.s ^= seed_at(words + 2 * level);
        next.t ^= (unsigned)get_bit(words + 2 * bits, 2 * level + way);
    }
    return next;
}

/* The paper's conversion, to eight words: the tree covers all but the last three bits. */
static uint64_t convert(EVP_CIPHER_CTX *cipher, node leaf, size_t word) {
    wide input = leaf.s ^ (wide)(word / 2 + 1) << 64;
    return (uint64_t)((aes(cipher, input) ^ input) >> word % 2 * 64);
}

static void deal(EVP_CIPHER_CTX *cipher, const trf_point_deal *k, int64_t f) {
    size_t bits = k->bits < 3 ? 0 : k->bits - 3, point = k->points[f] % (1U << k->bits);
    uint64_t *words = k->corrections + (size_t)f * (2 * bits + 9);
    node n[2] = {{seed_at(k->seeds[0] + 2 * f), 0}, {seed_at(k->seeds[1] + 2 * f), 1}};
    wide inputs[2] = {n[0].s ^ 2, n[1].s ^ 3};
    wide filler = aes(cipher, inputs[0]) ^ inputs[0] ^ aes(cipher, inputs[1]) ^ inputs[1];
    words[2 * bits] = (uint64_t)filler << 2 * bits;
    for (size_t level = 0; level < bits; level++) {
        unsigned keep = point / 8 >> (bits - 1 - level) & 1;
        for (unsigned way = 0; way < 2; way++) {
            node x = grow(cipher, n[0].s, way), y = grow(cipher, n[1].s, way);
            words[2 * bits] |= (uint64_t)(x.t ^ y.t ^ (way == keep)) << (2 * level + way);
            if (way != keep) {
                words[2 * level] = (uint64_t)((x.s ^ y.s) | (filler >> (64 + level) & 1));
                words[2 * level + 1] = (uint64_t)((x.s ^ y.s) >> 64);
            }
        }
        for (int side = 0; side < 2; side++)
            n[side] = child(cipher, n[side], words, bits, level, keep);
    }
    for (size_t word = 0; word < 8; word++) {
        uint64_t gap =
            (word == point % 8) - convert(cipher, n[0], word) + convert(cipher, n[1], word);
        words[2 * bits + 1 + word] = n[1].t ? 0 - gap : gap;
    }
}

static void expand(EVP_CIPHER_CTX *cipher, const trf_point_expand *k, int64_t f) {
    size_t bits = k->bits < 3 ? 0 : k->bits - 3;
    const uint64_t *words = k->corrections + (size_t)f * (2 * bits + 9);
    for (int64_t row = 0; row < k->rows; row++) {
        uint64_t point = ((uint64_t)row + k->shifts[f]) % (1U << k->bits);
        node n = {seed_at(k->seeds + 2 * f), k->side};
        for (size_t level = 0; level < bits; level++)
            n = child(cipher, n, words, bits, level, point / 8 >> (bits - 1 - level) & 1);
        uint64_t part = convert(cipher, n, point % 8) + n.t * words[2 * bits + 1 + point % 8];
        k->out[f * k->rows + row] = k->side ? 0 - part : part;
    }
}

/* Comparison keys. Their seeds leave two bits free, for what is hashed: a child, or the output. */
static wide branch(EVP_CIPHER_CTX *cipher, node n, unsigned use) {
    wide input = (n.s >> 2 << 2) + use;
    return aes(cipher, input) ^ input;
}

static node descend(EVP_CIPHER_CTX *cipher, node parent, const uint64_t *words, unsigned way) {
    wide hash = branch(cipher, parent, way);
    node next = {hash, (unsigned)(hash & 1)};
    if (parent.t) {
        next.s ^= seed_at(words + 2);
        next.t ^= (unsigned)get_bit(words + 2, way);
    }
    return next;
}

static void deal_key(EVP_CIPHER_CTX *cipher, const trf_comparison_deal *k, int64_t f) {
    uint64_t *words = k->keys + f * (4 * (int64_t)k->bits - 2);
    node n[2] = {{seed_at(k->seeds[0] + 2 * f), 0}, {seed_at(k->seeds[1] + 2 * f), 1}};
    for (int place = (int)k->bits - 1;; place--, words += 4) {
        unsigned keep = k->secrets[f] >> place & 1;
        for (int w = 0; w < 2; w++) {
            uint64_t gap = (keep ? k->secrets[(1 + w) * k->count + f] : 0) -
                           (uint64_t)(branch(cipher, n[0], 2) >> 64 * w) +
                           (uint64_t)(branch(cipher, n[1], 2) >> 64 * w);
            words[w] = n[1].t ? 0 - gap : gap;
        }
        if (!place)
            break;
        wide gaps[2];
        for (unsigned way = 0; way < 2; way++)
            gaps[way] = branch(cipher, n[0], way) ^ branch(cipher, n[1], way);
        words[2] = (uint64_t)gaps[!keep] >> 2 << 2;
        words[3] = (uint64_t)(gaps[!keep] >> 64);
        for (unsigned way = 0; way < 2; way++)
            words[2] |= ((uint64_t)(gaps[way] & 1) ^ (way == keep)) << way;
        for (int side = 0; side < 2; side++)
            n[side] = descend(cipher, n[side], words, keep);
    }
}

static void walk(EVP_CIPHER_CTX *cipher, const trf_comparison_walk *k, int64_t i) {
    const int64_t f = i / k->each;
    node n = {seed_at(k->seeds + 2 * f), k->side};
    uint64_t sums[2] = {0};
    for (int64_t level = 0; level < k->bits; level++) {
        const uint64_t *words = k->keys + f * (4 * (int64_t)k->bits - 2) + 4 * level;
        unsigned way = k->points[i] >> (k->bits - 1 - level) & 1;
        for (int w = 0; w < 2 && !way; w++)
            sums[w] += (uint64_t)(branch(cipher, n, 2) >> 64 * w) + n.t * words[w];
        if (level + 1 < k->bits)
            n = descend(cipher, n, words, way);
    }
    for (int w = 0; w < 2; w++)
        k->out[w * k->count * k->each + i] = k->side ? 0 - sums[w] : sums[w];
}

static void trees(const trf_kernel *k) {
    EVP_CIPHER_CTX *cipher = new_cipher((const uint8_t *)"Trefoil point fn");
    if (k->kind == TRF_KERNEL_POINT_DEAL)
        for (int64_t f = 0; f < k->point_deal.count; f++)
            deal(cipher, &k->point_deal, f);
    else if (k->kind == TRF_KERNEL_POINT_EXPAND)
        for (int64_t f = 0; f < k->point_expand.count; f++)
            expand(cipher, &k->point_expand, f);
    else if (k->kind == TRF_KERNEL_COMPARISON_DEAL)
        for (int64_t f = 0; f < k->comparison_deal.count; f++)
            deal_key(cipher, &k->comparison_deal, f);
    else
        for (int64_t i = 0; i < k->comparison_walk.count * k->comparison_walk.each; i++)
            walk(cipher, &k->comparison_walk, i);
    EVP_CIPHER_CTX_free(cipher);
}

void reference_kernel(const trf_kernel *kernel, const uint8_t keys[TRF_RANDOM_KEYS][16],
                      uint64_t run) {
    switch (kernel->kind) {
    case TRF_KERNEL_CHAIN: chain(&kernel->chain, keys, run); break;
    case TRF_KERNEL_SCATTER: scatter(&kernel->scatter); break;
    case TRF_KERNEL_CONTRACT: contract(&kernel->contract); break;
    case TRF_KERNEL_PLANES: planes(&kernel->planes); break;
    case TRF_KERNEL_SUM_ROWS: sum_rows(&kernel->sum_rows); break;
    default: trees(kernel); break;
    }
}
