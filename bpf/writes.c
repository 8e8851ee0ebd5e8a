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
#define MAX_VECTORS 2048 /* twice what one message can have */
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

/* Sends up the next buffer of a write. Returns whether to go on. */
int report_vector(struct transfer *at)
{
    if (!at)
        return false;
    if (!at->length) {
        if (!at->unread) {
            if (!at->messages)
                return false;
            at->vector = read_user(at->message + MESSAGE_VECTOR);
            at->unread = (u32)read_user(at->message + MESSAGE_SENT);
            at->message += MESSAGE_BYTES;
            at->messages -= 1;
        }
        u64 length = read_user(at->vector + 8);
        at->from = read_user(at->vector);
        at->length = MIN(length, at->unread);
        at->unread -= at->length;
        at->vector += 16;
    }
    CALL(report_memory, at);
    return !at->length;
}

int report_written(struct transfer *transfer)
{
#pragma nounroll
    for (int vector = 0; transfer && vector < MAX_VECTORS; vector++) {
        if (!CALL(report_vector, transfer))
            break;
    }
    return 0;
}

INLINE void wrote(struct group *group, u64 registers, u32 number, u64 sock, u64 result)
{
    u64 buffer = FIELD(registers, syscall_1), family = FIELD(sock, sock_common_skc_family);
    struct transfer transfer = {.head.syscall = number, .most = -1, .is_paced = is_paced(group)};
    bool addressed = false;
    if (number == NR_write || number == NR_sendto) {
        transfer.from = buffer;
        transfer.length = result;
        addressed = number == NR_sendto && FIELD(registers, syscall_4);
    } else if (number == NR_writev || number == NR_pwritev2) {
        transfer.vector = buffer;
        transfer.unread = result;
    } else if (number == NR_sendmsg) {
        transfer.vector = read_user(buffer + MESSAGE_VECTOR);
        transfer.unread = result;
        addressed = read_user(buffer);
    } else if (number == NR_sendmmsg) {
        transfer.message = buffer;
        transfer.messages = result;
        addressed = true;
    }
    /* An address in the process's own memory may have been changed since, so it is left unknown. */
    addressed = addressed && FIELD(sock, sock_sk_type) != SOCK_STREAM;

    struct record *head = &transfer.head;
    u64 file = FIELD(FIELD(sock, sock_sk_socket), socket_file);
    head->socket = FOREIGN_SOCKET | FIELD(FIELD(file, file_f_inode), inode_i_ino);
    name_task(group, head);
    if (family == AF_INET || family == AF_INET6) {
        read_peer(sock, head);
        if (addressed) {
            __builtin_memset(head->address, 0, sizeof(head->address));
            head->port = 0;
        }
    } else if (family == AF_UNIX ? !leads_outside(group, sock, head, addressed)
                                 : family != AF_PACKET && family != AF_VSOCK) {
        return;
    }
    head->kind = KIND_WRITE;
    if (number == NR_sendfile || number == NR_splice) {
        head->flags = RECORD_UNREAD;
        report_in_order(group, head);
    } else {
        CALL(report_written, &transfer);
        count_pauses(group, &transfer);
        if (transfer.length | transfer.unread | transfer.messages)
            __sync_fetch_and_add(&group->lost_payloads, 1);
    }
}
