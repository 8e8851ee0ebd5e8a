/* Look for tainted windows at every position of a packet.
 *
 * A filter on the last eight bytes names a few candidates, and only they are looked up. The verifier walks every
 * turn of every loop, so the lookups come after the loop over positions, and have no branches.
 */

#define BLOCK_BYTES 256
#define BLOCKS_PER_STAGE 18
#define MAX_STAGES 31 /* a program gets 32 tail calls */
#define MAX_CANDIDATES TAIL_BYTES /* in a block, which is cut short at the next one; never short of a tail */
#define EACH_HALF 0x100000001ULL

BPF_F_TABLE("array", u32, struct filter, filter, 1, BPF_F_MMAPABLE);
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

/* Returns how many there are, up to one less than `positions` holds. */
INLINE u64 find_candidates(struct filter *known, u8 *text, u8 positions[2 * MAX_CANDIDATES])
{
    u64 window = *(u64 *)(text + TAIL_BYTES - 8), count = 0;
#pragma unroll 8
    for (u64 position = 0; position < BLOCK_BYTES; position++) {
        window = window >> 8 | (u64)text[TAIL_BYTES + position] << 56;
        u64 ending = ending_of(window), word = known->words[place_of(ending)];
        positions[count & (2 * MAX_CANDIDATES - 1)] = position;
        count += word >> bit_of(ending, 1) & word >> bit_of(ending, 2) & 1;
        count -= count / (2 * MAX_CANDIDATES);
    }
    return count;
}

INLINE int hand_on(struct __sk_buff *skb, bool hit, u64 window)
{
    skb->cb[CB_HIT] = hit;
    skb->cb[CB_WINDOW_LOW] = window;
    skb->cb[CB_WINDOW_HIGH] = window >> 32;
    stages.call(skb, STAGE_SCANNED);
    return DROP;
}

int scan(struct __sk_buff *skb)
{
    if (!group_of(own_membership()))
        return DROP;
    u32 zero = 0;
    u64 cookie = bpf_get_socket_cookie(skb);
    struct filter *known = filter.lookup(&zero);
    struct socket_state *state = sockets.lookup(&cookie);
    if (!known || !state)
        return DROP;
    u8 text[TAIL_BYTES + BLOCK_BYTES] __attribute__((aligned(8)));
    u8 positions[2 * MAX_CANDIDATES] __attribute__((aligned(8)));
    u64 words[4];
    bpf_probe_read_kernel(positions, sizeof(positions), NULL); /* a failed read clears */
#pragma nounroll
    for (int block = 0; block < BLOCKS_PER_STAGE; block++) {
        u32 position = skb->cb[CB_POSITION], left = skb->len - position;
        if (position == skb->cb[CB_START])
            bpf_probe_read_kernel(text, TAIL_BYTES, state->tail);
        else if (bpf_skb_load_bytes(skb, position - TAIL_BYTES, text, TAIL_BYTES))
            return DROP;
        bpf_probe_read_kernel(text + TAIL_BYTES, BLOCK_BYTES, NULL);
        u64 length = bounded(left < BLOCK_BYTES ? left : BLOCK_BYTES, BLOCK_BYTES);
        if (!length || bpf_skb_load_bytes(skb, position, text + TAIL_BYTES, length))
            return DROP;
        u64 count = find_candidates(known, text, positions);
        skb->cb[CB_POSITION] += count > MAX_CANDIDATES ? positions[MAX_CANDIDATES] : BLOCK_BYTES;
#pragma nounroll
        for (u64 index = 0; index < MAX_CANDIDATES && index < count; index++) {
            bpf_probe_read_kernel(words, sizeof(words), text + positions[index] + 1);
            if (ends_in_a_window(words))
                return hand_on(skb, true, words[3]);
        }
        if (skb->cb[CB_POSITION] >= skb->len)
            return hand_on(skb, false, 0);
    }
    if (++skb->cb[CB_STAGES] == MAX_STAGES)
        return hand_on(skb, true, *(u64 *)text);
    stages.call(skb, STAGE_SCAN);
    return DROP;
}
