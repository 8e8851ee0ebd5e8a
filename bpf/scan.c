/* Look for tainted windows at every position of a packet.
 *
 * A filter on the last eight bytes names a few candidates, and only they are looked up. The verifier walks every
 * path, so the lookups come after the loop over positions, and have no branches.
 */

#define BLOCK_BYTES 256
#define BLOCK_WORDS (BLOCK_BYTES / 64)
#define MAX_BLOCKS 2304 /* a packet has at most 512 KiB, and some blocks are cut short */
#define MAX_CANDIDATES TAIL_BYTES /* in a block, which is cut short after so many, and so never short of a tail */
#define EACH_HALF 0x100000001ULL

/* compiler.py makes one `struct filter` of these words. bcc would take 15 seconds over a value of that type. */
BPF_F_TABLE("array", u32, u64, filter, 1 << TABLE_BITS, BPF_F_MMAPABLE);
BPF_F_TABLE("array", u32, struct bucket, buckets, 1 << TABLE_BITS, BPF_F_MMAPABLE);

/* Not 0 if the table has this window. */
INLINE u64 look_up(u64 digest)
{
    u32 index = place_of(digest);
    struct bucket *bucket = buckets.lookup(&index);
    if (!bucket)
        return 1;
    u64 wanted = fingerprint_of(digest) * EACH_HALF, borrows = 0;
#pragma unroll
    for (int pair = 0; pair < BUCKET_SLOTS / 2; pair++) {
        u64 difference = bucket->pairs[pair] ^ wanted;
        borrows |= (difference - EACH_HALF) & ~difference;
        asm volatile("" : "+r"(borrows)); /* or the compiler keeps every pair on the stack */
    }
    return borrows & EACH_HALF << 31;
}

/* Whether the last 8, 16 or 32 of these bytes are a window. */
INLINE bool ends_in_a_window(u64 words[4])
{
    u64 digest = digest_of(0, words[3]), found = look_up(digest);
    digest = digest_of(digest, words[2]);
    found |= look_up(digest);
    return found | look_up(digest_of(digest_of(digest, words[1]), words[0]));
}

/* Sets a bit for each position that the filter passes. */
INLINE void find_candidates(struct filter *known, u8 *text, u64 candidates[BLOCK_WORDS])
{
    u64 window = *(u64 *)(text + TAIL_BYTES - 8);
#pragma nounroll
    for (u64 part = 0; part < BLOCK_WORDS; part++) {
        u8 *next = text + TAIL_BYTES + 64 * part;
        u64 bits = 0;
#pragma unroll
        for (int position = 0; position < 64; position++) {
            window = window >> 8 | (u64)next[position] << 56;
            u64 ending = ending_of(window), word = known->words[place_of(ending)];
            bits = bits >> 1 | (word >> bit_of(ending, 1) & word >> bit_of(ending, 2)) << 63;
            asm volatile("" : "+r"(bits)); /* or the compiler runs out of stack */
        }
        candidates[part] = bits;
    }
}

INLINE u64 count_ones(u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56;
}

/* `bits == 0`, which the compiler would turn into a branch. */
INLINE u64 is_zero(u64 bits)
{
    u64 negated = -bits;
    asm volatile("" : "+r"(negated));
    return ~(bits | negated) >> 63;
}

/* Clears the first candidate, and returns its position. */
INLINE u64 take_first(u64 candidates[BLOCK_WORDS])
{
    u64 first = 0, skipped = 0, is_sought = 1;
#pragma unroll
    for (int part = 0; part < BLOCK_WORDS; part++) {
        u64 bits = candidates[part];
        candidates[part] = bits & (bits - is_sought);
        first |= bits ^ candidates[part];
        is_sought &= is_zero(bits);
        skipped += 64 * is_sought;
    }
    return (skipped + count_ones(first - 1)) % BLOCK_BYTES;
}

INLINE void note_window(struct __sk_buff *skb, u64 window)
{
    skb->cb[CB_WINDOW_LOW] = window;
    skb->cb[CB_WINDOW_HIGH] = window >> 32;
}

/* The TAIL_BYTES before CB_POSITION. */
INLINE bool read_tail(struct __sk_buff *skb, u8 *text)
{
    if (skb->cb[CB_POSITION] != skb->cb[CB_START])
        return !bpf_skb_load_bytes(skb, skb->cb[CB_POSITION] - TAIL_BYTES, text, TAIL_BYTES);
    u64 cookie = bpf_get_socket_cookie(skb);
    struct socket_state *state = sockets.lookup(&cookie);
    return state && !bpf_probe_read_kernel(text, TAIL_BYTES, state->tail);
}

/* Returns whether to go on. It clears CB_HIT only on coming to the end of the packet. */
int scan_block(struct __sk_buff *skb)
{
    u8 text[TAIL_BYTES + BLOCK_BYTES] __attribute__((aligned(8)));
    u64 candidates[BLOCK_WORDS], words[4];
    u32 zero = 0, position = skb->cb[CB_POSITION], left = skb->len - position;
    struct filter *known = (struct filter *)filter.lookup(&zero);
    if (!known || !read_tail(skb, text))
        return false;
    bpf_probe_read_kernel(text + TAIL_BYTES, BLOCK_BYTES, NULL); /* a failed read clears */
    u64 length = bounded(MIN(left, BLOCK_BYTES), BLOCK_BYTES);
    if (!length || bpf_skb_load_bytes(skb, position, text + TAIL_BYTES, length))
        return false;
    note_window(skb, *(u64 *)text); /* by which a datagram is known again, if the scan gets no further */
    find_candidates(known, text, candidates);
#pragma nounroll
    for (int turn = 0; turn < MAX_CANDIDATES; turn++) {
        if (!(candidates[0] | candidates[1] | candidates[2] | candidates[3])) {
            skb->cb[CB_POSITION] = position + BLOCK_BYTES;
            break;
        }
        u64 scanned = take_first(candidates) + 1;
        skb->cb[CB_POSITION] = position + scanned;
        bpf_probe_read_kernel(words, sizeof(words), text + scanned);
        if (ends_in_a_window(words)) {
            note_window(skb, words[3]);
            return false;
        }
    }
    return skb->cb[CB_HIT] = skb->cb[CB_POSITION] < skb->len;
}

int scan(struct __sk_buff *skb)
{
    if (!group_of(own_membership()))
        return DROP;
#pragma nounroll
    for (int block = 0; block < MAX_BLOCKS; block++) {
        if (!CALL(scan_block, skb))
            break;
    }
    return CALL(conclude, skb) ? PASS : DROP;
}
