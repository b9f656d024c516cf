/* The interpreter of chains. A thread runs every instruction on two neighbouring elements, which
 * is what one AES block yields. All threads follow the same instructions, so none diverges. */
#ifndef TRF_DEVICE_CUDA_BODIES_CHAIN_H
#define TRF_DEVICE_CUDA_BODIES_CHAIN_H

#include "device/cuda/bodies/aes.h"

typedef struct trf_chain_thread {
    const trf_gpu_launch *launch;
    trf_aes_lane lane;
    trf_pair *registers;
    int64_t first;
    bool has_pair; /* false for the last thread of an odd count */
} trf_chain_thread;

TRF_BODY bool trf_moves_as_pair(const trf_chain_thread *thread, const uint64_t *words) {
    return thread->has_pair && (uintptr_t)words % sizeof(trf_pair) == 0;
}

/* Where element i lies in an array. */
TRF_BODY int64_t trf_index_in(const trf_gpu_launch *launch, uint8_t place, int64_t i) {
    return place == TRF_GPU_SLICED ? i & launch->chain.sliced_mask : i;
}

TRF_BODY trf_pair trf_slot_load(const trf_chain_thread *thread, uint8_t place, trf_gpu_slot slot) {
    if (place == TRF_GPU_REGISTER)
        return thread->registers[slot.value];
    trf_pair pair = {slot.value, slot.value};
    if (place == TRF_GPU_CONSTANT)
        return pair;
    const uint64_t *words = slot.memory + trf_index_in(thread->launch, place, thread->first);
    if (trf_moves_as_pair(thread, words))
        return *(const trf_pair *)words;
    pair.low = words[0];
    pair.high = words[thread->has_pair];
    return pair;
}

TRF_BODY void trf_slot_store(const trf_chain_thread *thread, uint8_t place, trf_gpu_slot slot,
                             trf_pair pair) {
    if (place == TRF_GPU_REGISTER) {
        thread->registers[slot.value] = pair;
        return;
    }
    uint64_t *words = slot.memory + trf_index_in(thread->launch, place, thread->first);
    if (trf_moves_as_pair(thread, words)) {
        *(trf_pair *)words = pair;
        return;
    }
    words[0] = pair.low;
    if (thread->has_pair)
        words[1] = pair.high;
}

TRF_BODY uint64_t trf_bitsum_word(const trf_gpu_instruction *instruction, uint64_t a) {
    uint64_t sum = 0;
    for (uint64_t k = 0; k < instruction->immediate; k++, a >>= 8)
        sum += instruction->memory[256 * k + (a & 255)];
    return sum;
}

TRF_BODY uint64_t trf_unpack_word(const trf_gpu_instruction *instruction, int64_t i) {
    uint64_t width = instruction->immediate, bit = (uint64_t)i * width, shift = bit % 64;
    uint64_t value = instruction->memory[bit / 64] >> shift;
    if (shift + width > 64)
        value |= instruction->memory[bit / 64 + 1] << (64 - shift);
    return value & ~(UINT64_MAX << width);
}

/* The words start as zero, and fields do not overlap, so adding them joins them. */
TRF_BODY void trf_pack_word(const trf_gpu_instruction *instruction, int64_t i, uint64_t a) {
    uint64_t width = instruction->immediate, bit = (uint64_t)i * width, shift = bit % 64;
    uint64_t value = a & ~(UINT64_MAX << width);
    uint64_t *word = instruction->operation.dst.memory + bit / 64;
    TRF_ATOMIC_ADD(word, value << shift);
    if (shift + width > 64)
        TRF_ATOMIC_ADD(word + 1, value >> (64 - shift));
}

/* The opcodes that read the instruction's memory. */
TRF_BODY uint64_t trf_fetch_word(const trf_gpu_launch *launch,
                                 const trf_gpu_instruction *instruction, int64_t i, uint64_t a) {
    switch (instruction->operation.op) {
    case TRF_OP_GATHER:
        return instruction->memory[trf_walk_position(launch, &instruction->walk, i)];
    case TRF_OP_TAKE:
        return instruction->memory[a < instruction->immediate ? a : instruction->immediate - 1];
    case TRF_OP_BITSUM: return trf_bitsum_word(instruction, a);
    default:
        return trf_unpack_word(instruction,
                               trf_index_in(launch, instruction->operation.memory_place, i));
    }
}

TRF_BODY void trf_interpret(const trf_chain_thread *thread,
                            const trf_gpu_instruction *instruction) {
    const trf_gpu_launch *launch = thread->launch;
    const trf_gpu_operation operation = instruction->operation;
    trf_pair a = trf_slot_load(thread, operation.a_place, operation.a);
    trf_pair b = trf_slot_load(thread, operation.b_place, operation.b), result = {0, 0};
    switch (operation.op) {
#define TRF_CASE(name, body)                                                                       \
    case TRF_OP_##name:                                                                            \
        result.low = trf_pure_op(TRF_OP_##name, a.low, b.low);                                     \
        result.high = trf_pure_op(TRF_OP_##name, a.high, b.high);                                  \
        break;
        TRF_PURE_OPS(TRF_CASE)
#undef TRF_CASE
    case TRF_OP_RANDOM:
        result = trf_aes_encrypt(thread->lane, launch->state->round_keys[operation.key],
                                 (uint64_t)thread->first / 2,
                                 launch->state->run << TRF_STREAM_BITS | instruction->immediate);
        break;
    case TRF_OP_PACK: {
        int64_t at = trf_index_in(launch, operation.dst_place, thread->first);
        trf_pack_word(instruction, at, a.low);
        if (thread->has_pair)
            trf_pack_word(instruction, at + 1, a.high);
        return;
    }
    default:
        result.low = trf_fetch_word(launch, instruction, thread->first, a.low);
        if (thread->has_pair)
            result.high = trf_fetch_word(launch, instruction, thread->first + 1, a.high);
    }
    trf_slot_store(thread, operation.dst_place, operation.dst, result);
}

/* Read one by one from GPU memory, each instruction would cost a short chain a miss of the cache.
 */
TRF_BODY const trf_gpu_instruction *trf_load_instructions(const trf_gpu_launch *launch,
                                                          void *shared) {
    const trf_gpu_chain *chain = &launch->chain;
    const trf_gpu_instruction *from =
        (const trf_gpu_instruction *)(launch->tables + chain->instructions_at);
    trf_gpu_instruction *to = (trf_gpu_instruction *)((char *)shared + chain->aes_bytes);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        if (t < chain->length)
            to[t] = from[t];
    }
    return to;
}

TRF_BODY void trf_run_chain(const trf_gpu_launch *launch, uint32_t block, void *shared,
                            trf_pair *registers) {
    const trf_gpu_chain *chain = &launch->chain;
    if (chain->aes_bytes)
        trf_aes_spread(launch, shared);
    const trf_gpu_instruction *instructions = trf_load_instructions(launch, shared);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        int64_t first = chain->first + 2 * ((int64_t)block * TRF_GPU_AES_THREADS + t);
        trf_chain_thread thread = {launch, trf_aes_lane_of(shared, t), registers, first,
                                   first + 1 < chain->end};
        for (uint32_t i = 0; first < chain->end && i < chain->length; i++)
            trf_interpret(&thread, &instructions[i]);
    }
}

TRF_BODY void trf_body_chain(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    trf_pair registers[TRF_GPU_FEW_REGISTERS];
    trf_run_chain(launch, block, shared, registers);
}

/* Its first launch makes CUDA reserve this much stack for every thread that the GPU can hold. */
TRF_BODY void trf_body_wide_chain(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    trf_pair registers[TRF_MAX_CHAIN];
    trf_run_chain(launch, block, shared, registers);
}

#endif
