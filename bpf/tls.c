/* Plaintext at OpenSSL's write calls, and the socket that its ciphertext goes to.
 *
 * A TLS library may write to the socket itself, or leave that to its caller. Either way the ciphertext is the
 * next large enough write of the same thread, or the next write to the socket that the connection used before.
 */

#define MAX_PLAINTEXT_CHUNKS 128
#define RECORD_OVERHEAD 17
#define SMALLEST_FRAGMENT 512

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

    /* After a partial write the caller offers the rest of the same buffer, most of which has gone up. */
    u64 last_word = read_user(end - 8);
    bool same_buffer = end == tls->end && last_word == tls->last_word;
    if (same_buffer && start > tls->start && start <= tls->reported) {
        if (tls->reported == end || tls->reported - start >= CHUNK_BYTES)
            return 0;
        start = tls->reported;
    } else {
        tls->start = start;
    }
    struct record head = {.kind = KIND_PLAINTEXT, .token = key.connection};
    head.flags = is_guarding(group) ? RECORD_HELD : 0;
    name_task(group, &head);
    u64 done = report_bytes(&head, FROM_USER, NULL, start, end - start, MAX_PLAINTEXT_CHUNKS);
    if (done < end - start && done < MAX_PLAINTEXT_CHUNKS * CHUNK_BYTES) {
        __sync_fetch_and_add(&group->lost_payloads, 1);
        done = end - start;
    }
    tls->reported = start + done;
    tls->end = end;
    tls->last_word = last_word;
    tls->unsealed = done;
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
    if (!tls || !tls->unsealed || tls->socket != cookie) {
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
    tls->unsealed = 0;
    tls->socket = cookie;
    state->tls = key.connection;

    struct record head = {.kind = KIND_SEALED, .cgroup = group->cgroup, .socket = cookie, .token = key.connection};
    head.flags = is_guarding(group) ? RECORD_HELD : 0;
    head.sequence = FIELD(sock, tcp_sock_write_seq);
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
