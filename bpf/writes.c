/* Writes to sockets whose packets are not seen: Unix sockets, and those made outside the cgroup.
 *
 * They are read on the way out of the syscall, when the count of bytes that were taken is known and their
 * pages are in memory. By then the bytes have left.
 */

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_PACKET 17
#define AF_VSOCK 40
#define MAX_WRITE_STEPS 128
#define UNIX_PATH_BYTES 108
#define FOREIGN_SOCKET (1ULL << 52) /* apart from cookies, and exact in any JSON reader */
/* struct msghdr and struct mmsghdr, as 64-bit programs lay them out. */
#define MESSAGE_VECTOR 16
#define MESSAGE_COUNT 24
#define MESSAGE_SENT 56
#define MESSAGE_BYTES 64

INLINE void read_peer(u64 sock, struct record *head)
{
    u64 protocol = FIELD(sock, sock_sk_protocol);
    head->protocol = protocol == PROTOCOL_TCP || protocol == PROTOCOL_UDP ? protocol : PROTOCOL_OTHER;
    head->port = bpf_ntohs(FIELD(sock, sock_common_skc_dport));
    head->local_port = FIELD(sock, sock_common_skc_num);
    if (FIELD(sock, sock_common_skc_family) == AF_INET)
        map_ipv4(head->address, FIELD(sock, sock_common_skc_daddr));
#ifdef AT_sock_common_skc_v6_daddr
    else
        bpf_probe_read_kernel(head->address, 16, (void *)(sock + AT_sock_common_skc_v6_daddr));
#endif
}

/* An unnamed pair is a pipe by another name, and a peer in the same group is no way out of it. */
INLINE bool leads_outside(struct group *group, u64 sock, struct record *head, bool addressed)
{
    head->protocol = PROTOCOL_UNIX;
    if (addressed)
        return true;
    u64 name = FIELD(FIELD(sock, unix_sock_peer), unix_sock_addr) ?: FIELD(sock, unix_sock_addr);
    u64 peer = FIELD(FIELD(sock, sock_sk_peer_pid), pid_numbers_nr);
    u64 *cgroup = insiders.lookup(&peer);
    if (!name || (cgroup && *cgroup == group->cgroup))
        return false;
    struct seen_key key = {group->cgroup, head->socket, name};
    if (is_first_sight(&key)) {
        u64 length = FIELD(name, unix_address_len) - 2;
        head->kind = KIND_PEER;
        report_sized(head, FROM_KERNEL, NULL, name + AT_unix_address_name + 2, length, UNIX_PATH_BYTES);
    }
    return true;
}

/* What is left to read of one call. It lives in a map, where the verifier does not follow its values. */
struct cursor {
    u64 message, messages;
    u64 vector;
    u64 from, length;
    u64 unread; /* of the current message */
};

BPF_TABLE("lru_hash", u64, struct cursor, cursors, 1024);

INLINE void report_written(struct group *group, struct record *head, struct cursor *start)
{
    u64 thread = bpf_get_current_pid_tgid();
    cursors.update(&thread, start);
    volatile struct cursor *at = cursors.lookup(&thread);
#pragma nounroll
    for (int step = 0; at && step < MAX_WRITE_STEPS; step++) {
        if (!at->unread) {
            if (!at->messages)
                return;
            at->vector = read_user(at->message + MESSAGE_VECTOR);
            at->unread = (u32)read_user(at->message + MESSAGE_SENT);
            at->length = 0;
            at->message += MESSAGE_BYTES;
            at->messages -= 1;
        }
        if (!at->length) {
            at->from = read_user(at->vector);
            at->length = read_user(at->vector + 8);
            at->vector += 16;
        }
        if (at->length > at->unread)
            at->length = at->unread;
        u64 from = at->from, length = at->length;
        if (length > CHUNK_BYTES)
            length = CHUNK_BYTES;
        at->from += length;
        at->length -= length;
        at->unread -= length;
        if (length && !report_chunk(head, FROM_USER, NULL, from, length))
            break;
    }
    if (!at || at->unread || at->messages)
        __sync_fetch_and_add(&group->lost_payloads, 1);
}

INLINE void wrote(struct group *group, u64 registers, u32 number, u64 sock, u64 result)
{
    u64 buffer = FIELD(registers, syscall_1), family = FIELD(sock, sock_common_skc_family);
    struct cursor cursor = {.unread = result};
    bool addressed = false;
    if (number == NR_write || number == NR_sendto) {
        cursor.from = buffer;
        cursor.length = result;
        addressed = number == NR_sendto && FIELD(registers, syscall_4);
    } else if (number == NR_writev || number == NR_pwritev2) {
        cursor.vector = buffer;
    } else if (number == NR_sendmsg) {
        cursor.vector = read_user(buffer + MESSAGE_VECTOR);
        addressed = read_user(buffer);
    } else if (number == NR_sendmmsg) {
        cursor = (struct cursor){.message = buffer, .messages = result};
        addressed = true;
    }
    /* An address in the process's own memory may have been changed since, so it is left unknown. */
    addressed = addressed && FIELD(sock, sock_sk_type) != SOCK_STREAM;

    struct record head = {.syscall = number};
    head.socket = FOREIGN_SOCKET | FIELD(FIELD(FIELD(FIELD(sock, sock_sk_socket), socket_file), file_f_inode), inode_i_ino);
    name_task(group, &head);
    if (family == AF_INET || family == AF_INET6) {
        read_peer(sock, &head);
        if (addressed) {
            __builtin_memset(head.address, 0, sizeof(head.address));
            head.port = 0;
        }
    } else if (family == AF_UNIX ? !leads_outside(group, sock, &head, addressed)
                                 : family != AF_PACKET && family != AF_VSOCK) {
        return;
    }
    head.kind = KIND_WRITE;
    if (number == NR_sendfile || number == NR_splice) {
        head.flags = RECORD_UNREAD;
        report_in_order(group, &head);
    } else {
        report_written(group, &head, &cursor);
    }
}
