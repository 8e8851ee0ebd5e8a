/* Plaintext at OpenSSL's write calls, and the socket that its ciphertext goes to.
 *
 * A TLS library may write to the socket itself, or leave that to its caller. Either way the ciphertext is the
 * next large enough write of the same thread, or the next write to the socket that the connection used before.
 */

#define MAX_STRETCH_BYTES (256 << 20) /* Interlock keeps a stretch in memory until it has been judged */
#define RECORD_OVERHEAD 17
#define SMALLEST_FRAGMENT 512

/* Send up the next stretch of the connection's buffer. */
INLINE void report_plaintext(struct group *group, struct tls_state *tls, u64 connection)
{
    struct transfer transfer = {
        .head = {.kind = KIND_PLAINTEXT, .token = connection, .flags = is_guarding(group) ? RECORD_HELD : 0},
        .from = tls->reported,
        .length = tls->end - tls->reported,
        .most = MAX_STRETCH_BYTES,
        .is_paced = is_paced(group),
    };
    name_task(group, &transfer.head);
    CALL(report_memory, &transfer);
    count_pauses(group, &transfer);
    u64 done = transfer.from - tls->reported;
    tls->reported += done;
    tls->unsealed += done;
    if (transfer.length && done < MAX_COPIED_BYTES) {
        __sync_fetch_and_add(&group->lost_payloads, 1);
        tls->reported = tls->end;
    }
}

/* One write call may be made through another, and one that found its socket full is made again. */
INLINE bool is_same_call(struct tls_state *tls)
{
    u64 cookie = tls->socket;
    struct socket_state *state = sockets.lookup(&cookie);
    return tls->is_unfinished && (!tls->is_located || (state && state->is_writing));
}

/* SSL_write, SSL_write_ex and SSL_write_ex2 all start with (connection, buffer, length). */
int tls_write(struct pt_regs *registers)
{
    struct group *group = group_of_task();
    if (!group || !(group->flags & GROUP_TLS))
        return 0;
    u64 thread = bpf_get_current_pid_tgid(), start = FIELD(registers, call_1);
    u64 length = (u32)FIELD(registers, call_2), end = start + length;
    struct tls_key key = {thread >> 32, FIELD(registers, call_0)};
    struct tls_state fresh = {};
    struct tls_state *tls = length ? tls_states.lookup_or_try_init(&key, &fresh) : NULL;
    if (!tls)
        return 0;
    tls_writers.update(&thread, &key.connection);

    /* After a partial write the caller offers the rest of the same buffer, which has gone up or will. */
    u64 last_word = read_user(end - 8);
    if (end == tls->end && last_word == tls->last_word) {
        if (start == tls->start && is_same_call(tls))
            return 0;
        tls->is_unfinished = false;
        if (start > tls->start && start <= tls->reported)
            return 0;
    }
    tls->is_unfinished = length > MAX_COPIED_BYTES;
    tls->start = tls->reported = start;
    tls->end = end;
    tls->last_word = last_word;
    tls->unsealed = 0;
    tls->is_located = false;
    report_plaintext(group, tls, key.connection);
    return 0;
}

INLINE bool is_spoken_for(struct tls_state *tls)
{
    u64 cookie = tls->socket;
    struct socket_state *other = sockets.lookup(&cookie);
    return other && !other->orphaned;
}

/* On the way into a write of `length` bytes to an encrypted socket. */
INLINE void claim_plaintext(struct group *group, struct socket_state *state, u64 sock, u64 cookie, u64 length)
{
    u64 thread = bpf_get_current_pid_tgid();
    struct tls_key key = {thread >> 32, state->tls};
    struct tls_state *tls = tls_states.lookup(&key);
    if (!tls || (!tls->unsealed && tls->reported == tls->end && !tls->is_unfinished) || tls->socket != cookie) {
        u64 *connection = tls_writers.lookup(&thread);
        if (!connection)
            return;
        key.connection = *connection;
        tls = tls_states.lookup(&key);
        if (!tls || !tls->unsealed || is_spoken_for(tls))
            return;
        if (length < RECORD_OVERHEAD + (tls->unsealed < SMALLEST_FRAGMENT ? tls->unsealed : SMALLEST_FRAGMENT))
            return;
    }
    u32 sequence = FIELD(sock, tcp_sock_write_seq);
    if (!tls->is_located)
        tls->sequence = sequence;
    tls->is_located = true;

    /* A large buffer goes up a stretch at a time, each ahead of its ciphertext, which is never the shorter. */
    u64 written = sequence - tls->sequence, covered = tls->reported - tls->start;
    /* OpenSSL writes a record at a time, so this is its caller, and the call has returned. */
    if (length > CHUNK_BYTES)
        tls->is_unfinished = false;
    if (tls->reported < tls->end && written + length + CHUNK_BYTES > covered) {
        if (read_user(tls->end - 8) == tls->last_word) {
            report_plaintext(group, tls, key.connection);
        } else {
            __sync_fetch_and_add(&group->lost_payloads, 1);
            tls->reported = tls->end;
        }
    }
    if (!tls->unsealed)
        return;
    tls->unsealed = 0;
    tls->socket = cookie;
    state->tls = key.connection;

    struct record head = {.kind = KIND_SEALED, .cgroup = group->cgroup, .socket = cookie, .token = key.connection};
    head.flags = is_guarding(group) && written <= covered ? RECORD_HELD : 0;
    head.sequence = sequence;
    head.ticket = state->ticket_asked + 1;
    name_writer(&head, state);
    read_peer(sock, &head);
    if (report_in_order(group, &head) && head.flags) {
        if (state->ticket_asked == state->ticket_judged)
            state->sealed_from = head.sequence;
        state->ticket_asked = head.ticket;
    }
}

/* Monitor mode holds no handshake, so it probes a process as soon as there may be something to probe. */
INLINE void inspect_early(struct group *group, u32 descriptor, bool executed)
{
    if ((group->flags & (GROUP_TLS | GROUP_ENFORCE)) != GROUP_TLS)
        return;
    if (!executed) {
        u64 name = FIELD(FIELD(file_of(descriptor, S_IFREG), file_f_path_dentry), dentry_d_name_name);
        if (read_field(name, 6) != 0x6C737362696CULL) /* "libssl" */
            return;
    }
    struct record head = {.kind = KIND_INSPECT};
    name_task(group, &head);
    report_event(group, &head);
}
