/* Where a window is in the table. bpf/scan.c reads it, and interlock/native/windows.c writes it. */

#define TABLE_BITS 18
#define BUCKET_SLOTS 32
#define HASH_FACTOR 0x9E3779B97F4A7C15ULL
#define TABLE_HELPER static inline __attribute__((always_inline))

/* Two bits in one word for each window, by its last eight bytes alone. */
struct filter {
    u64 words[1 << TABLE_BITS];
};

/* There are as many as the filter has words. Each slot has a window's fingerprint, or 0. */
struct bucket {
    u64 pairs[BUCKET_SLOTS / 2];
};

TABLE_HELPER u64 ending_of(u64 last_word)
{
    return last_word * HASH_FACTOR;
}

/* From 0, over a window's words from the last to the first. */
TABLE_HELPER u64 digest_of(u64 digest, u64 word)
{
    digest = (digest ^ word) * HASH_FACTOR;
    return (digest ^ digest >> 32) * HASH_FACTOR;
}

/* An ending's word, or a digest's bucket. */
TABLE_HELPER u64 place_of(u64 hash)
{
    return hash >> (64 - TABLE_BITS);
}

TABLE_HELPER u64 bit_of(u64 ending, int which)
{
    return ending >> (64 - TABLE_BITS - 6 * which) & 63;
}

TABLE_HELPER u32 fingerprint_of(u64 digest)
{
    return digest >> (32 - TABLE_BITS) | 1;
}
