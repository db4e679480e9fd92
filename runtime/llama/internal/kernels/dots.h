// What the instruction sets' sums of products share. Each defines DotsOf, its whole-number arithmetic for a layout of weights.
#pragma once

// An instruction set specializes this for a type of unpack.h that it unpacks in another way.
template <typename Type> struct Preferred {
    using Unpacking = Type;
};

// ByteDots is the part of a DotsOf that is the same wherever bytes are multiplied as they are.
template <typename Block> struct ByteDots {
    using Quant = int8_t;                                // of an activation
    static constexpr int group_words = Block::group / 4; // of a row, once arranged
    static constexpr bool has_starts = Block::bias != 0;

    // Returns what a sum of products with this group of activations starts from: here, what takes the bias away.
    static INLINE int32_t start(const int8_t *quants) { return -Block::bias * sum_of_bytes<Block::group>(quants); }

    // Gives each row's quants a lane.
    template <typename Type> static INLINE void arrange(const Type (&blocks)[lanes], Words *out) {
        transpose<Block::length / 4>(blocks[0].quants, sizeof(Type), out);
    }
};
