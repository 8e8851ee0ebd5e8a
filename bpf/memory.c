/* Bytes in the running process's memory.
 *
 * They are copied into the ring. What is too large for that, is not paged in, or finds the ring crowded stays where
 * it is: the process is paused, and the loader reads it from there when its turn comes.
 */

#define MAX_COPIED_CHUNKS 128
#define MAX_COPIED_BYTES (MAX_COPIED_CHUNKS * CHUNK_BYTES)

/* What is left to send up of one call. */
struct transfer {
    struct record head;
    u64 from, length;
    u64 most;              /* that may be left to the loader */
    u64 vector;            /* the next struct iovec */
    u64 message, messages; /* the next struct mmsghdr, and how many remain */
    u64 unread;            /* of the current message, after `length` */
    u32 pauses;
    u32 is_paced;
};

_Static_assert(sizeof(struct transfer) == SIZE_transfer, "compiler.py tells the verifier another size");

INLINE bool may_pause(struct transfer *transfer)
{
    return transfer->is_paced && !is_a_job();
}

INLINE void advance(struct transfer *transfer, u64 length)
{
    transfer->from += length;
    transfer->length -= length;
    transfer->head.flags |= RECORD_CONTINUED;
}

/* Returns whether the process now waits for the loader to come to this record. */
INLINE bool leave_in_memory(struct transfer *transfer)
{
    u64 length = MIN(transfer->length, transfer->most);
    struct record *record = payloads.ringbuf_reserve(sizeof(struct record) + sizeof(struct stretch));
    if (!record)
        return false;
    /* Before the record can be read, or the loader's SIGCONT could come first. */
    if (!transfer->pauses && bpf_send_signal(SIGSTOP)) {
        payloads.ringbuf_discard(record, 0);
        return false;
    }
    *record = transfer->head;
    record->flags |= RECORD_PAUSED | RECORD_IN_MEMORY;
    record->length = sizeof(struct stretch);
    u64 last_word = length < 8 ? 0 : read_user(transfer->from + length - 8);
    *(struct stretch *)(record + 1) = (struct stretch){transfer->from, length, last_word};
    payloads.ringbuf_submit(record, 0);
    transfer->pauses += 1;
    advance(transfer, length);
    return true;
}

/* Returns whether there is more that could be copied. */
int copy_chunk(struct transfer *transfer)
{
    if (!transfer || (BYTES_IN(payloads) > CROWDED_BYTES && may_pause(transfer)))
        return false;
    u64 length = MIN(transfer->length, CHUNK_BYTES);
    if (!report_chunk(&transfer->head, FROM_USER, NULL, transfer->from, length))
        return false;
    advance(transfer, length);
    return transfer->length != 0;
}

/* Sends up as much as it can from `from` on, and leaves in `length` how much it could not. */
int report_memory(struct transfer *transfer)
{
    if (!transfer || !transfer->length)
        return 0;
#pragma nounroll
    for (int chunk = 0; chunk < MAX_COPIED_CHUNKS; chunk++) {
        if (!CALL(copy_chunk, transfer))
            break;
    }
    return transfer->length && may_pause(transfer) && leave_in_memory(transfer);
}

INLINE void count_pauses(struct group *group, struct transfer *transfer)
{
    if (transfer->pauses)
        __sync_fetch_and_add(&group->pauses_begun, transfer->pauses);
}

/* After a datagram. Nothing would send a dropped one again, so it is the sender that waits. */
INLINE void pace_sender(struct group *group)
{
    if (BYTES_IN(payloads) <= CROWDED_BYTES)
        return;
    struct transfer nothing = {.head.kind = KIND_WAITING, .is_paced = is_paced(group)};
    name_task(group, &nothing.head);
    if (may_pause(&nothing) && leave_in_memory(&nothing))
        count_pauses(group, &nothing);
}
