/* Send records up. A record that does not fit is counted, never half written. */

#define SMALL_BYTES 384
#define MEDIUM_BYTES 4096
#define CHUNK_BYTES 32768
/* With this much unread in the ring of payloads, large packets wait, and then every sender does. */
#define BUSY_BYTES (PAYLOAD_RING_BYTES / 4)
#define CROWDED_BYTES (PAYLOAD_RING_BYTES / 2)

enum source { FROM_PACKET, FROM_USER, FROM_KERNEL };

/* bcc 0.26 has no method for this helper, so the compiler gives each ring a number to be named by. */
#define ASK_RING(ring, question) bpf_ringbuf_query((void *)bpf_pseudo_fd(1, MAP_##ring), question)
#define BYTES_IN(ring) ASK_RING(ring, BPF_RB_AVAIL_DATA)

/* The last quarter of each ring is kept for records that something is waiting on. */
INLINE bool payloads_have_room(struct record *head)
{
    return (head->flags & RECORD_HELD) || BYTES_IN(payloads) < PAYLOAD_RING_BYTES / 4 * 3;
}

INLINE bool events_have_room(struct record *head)
{
    return (head->flags & RECORD_HELD) || BYTES_IN(events) < EVENT_RING_BYTES / 4 * 3;
}

INLINE long copy_from(enum source source, void *packet, u64 from, void *to, u64 length)
{
    if (source == FROM_PACKET)
        return bpf_skb_load_bytes(packet, from, to, length);
    if (source == FROM_USER)
        return bpf_probe_read_user(to, length, (void *)from);
    return bpf_probe_read_kernel(to, length, (void *)from);
}

/* `length` as the verifier can see it to be from 1 to `most`, or 0. */
INLINE u64 bounded(u64 length, u64 most)
{
    length -= 1;
    asm volatile("" : "+r"(length));
    if (length >= most)
        return 0;
    asm volatile("" : "+r"(length));
    length += 1;
    /* Or the caller's test for 0 becomes one for overflow, where older verifiers lose the bounds. */
    asm volatile("" : "+r"(length));
    return length;
}

INLINE bool report_sized(struct record *head, enum source source, void *packet, u64 from, u64 length, u64 size)
{
    struct record *record = payloads.ringbuf_reserve(sizeof(struct record) + size);
    if (!record)
        return false;
    *record = *head;
    record->length = length;
    length = bounded(length, size);
    if (!length || copy_from(source, packet, from, record + 1, length)) {
        payloads.ringbuf_discard(record, 0);
        return false;
    }
    payloads.ringbuf_submit(record, 0);
    return true;
}

/* A reservation's size must be a constant. `length` is at most CHUNK_BYTES. */
INLINE bool report_chunk(struct record *head, enum source source, void *packet, u64 from, u64 length)
{
    if (!payloads_have_room(head))
        return false;
    if (length <= SMALL_BYTES)
        return report_sized(head, source, packet, from, length, SMALL_BYTES);
    if (length <= MEDIUM_BYTES)
        return report_sized(head, source, packet, from, length, MEDIUM_BYTES);
    return report_sized(head, source, packet, from, length, CHUNK_BYTES);
}

/* A record with no bytes that must keep its place among the payloads. */
INLINE bool report_in_order(struct group *group, struct record *head)
{
    if (!payloads.ringbuf_output(head, sizeof(*head), 0))
        return true;
    __sync_fetch_and_add(&group->lost_events, 1);
    return false;
}

INLINE bool report_event(struct group *group, struct record *head)
{
    if (events_have_room(head) && !events.ringbuf_output(head, sizeof(*head), 0))
        return true;
    __sync_fetch_and_add(&group->lost_events, 1);
    return false;
}

INLINE void name_writer(struct record *head, struct socket_state *state)
{
    head->pid = state->pid;
    head->descriptor = state->descriptor;
    head->syscall = state->syscall;
    __builtin_memcpy(head->program, state->program, sizeof(head->program));
}

INLINE void map_ipv4(u8 *address, u32 ipv4)
{
    ((u32 *)address)[2] = bpf_htonl(0xFFFF);
    ((u32 *)address)[3] = ipv4;
}
