/* Packets do not say who sent them, so each socket remembers its last writer. That must come before the packet.
 *
 * Hooks in the network code do it where the kernel has them. Elsewhere `syscall_entered` does, which every syscall
 * on the machine then pays for.
 */

#define SUMMED_VECTORS 4

/* At least this many bytes are being written. */
INLINE u64 length_of(u64 registers, u32 number)
{
    u64 vector = FIELD(registers, syscall_1), count = FIELD(registers, syscall_2), length = 0;
    if (number == NR_write || number == NR_sendto)
        return count;
    if (number == NR_sendmsg) {
        count = read_user(vector + MESSAGE_COUNT);
        vector = read_user(vector + MESSAGE_VECTOR);
    }
#pragma unroll
    for (u64 index = 0; index < SUMMED_VECTORS; index++)
        length += index < count ? read_user(vector + index * 16 + 8) : 0;
    return length;
}

struct writing {
    struct group *group;
    struct socket_state *state;
    u64 sock, cookie;
};

/* Returns whether the running syscall connects, or sends on, a socket of a watched group. */
INLINE bool note_writer(u64 registers, u32 number, struct writing *to)
{
    if (number != NR_connect && !sends(number))
        return false;
    struct group *group = to->group = group_of_task();
    if (!group)
        return false;
    if (number == NR_connect)
        note_insider(group);
    u32 descriptor = descriptor_of(registers, number);
    to->sock = sock_of(descriptor);
    if (!to->sock)
        return false;
    u64 cookie = to->cookie = FIELD(to->sock, sock_common_skc_cookie);
    struct socket_state *state = to->state = sockets.lookup(&cookie);
    if (!state)
        return false;
    state->pid = own_pid(group);
    state->descriptor = descriptor;
    state->syscall = number;
    read_program(state->program);
    return true;
}

int syscall_entered(struct bpf_raw_tracepoint_args *call)
{
    u64 registers = call->args[0];
    u32 number = call->args[1];
    struct writing to;
    if (!note_writer(registers, number, &to) || !to.state->encrypted)
        return 0;
    to.state->is_writing = true;
    claim_plaintext(to.group, to.state, to.sock, to.cookie, length_of(registers, number));
    return 0;
}

/* Before each stretch of a write is queued. Plaintext is claimed once a syscall, before its first bytes. */
int tcp_sending(struct bpf_raw_tracepoint_args *call)
{
    u64 registers = own_registers();
    u32 number = number_in(registers);
    struct writing to;
    if (!note_writer(registers, number, &to) || !to.state->encrypted)
        return 0;
    /* A write that fails leaves is_writing set, but has queued nothing. */
    u32 sequence = FIELD(to.sock, tcp_sock_write_seq);
    if (to.state->is_writing && sequence != to.state->writing_from)
        return 0;
    to.state->is_writing = true;
    to.state->writing_from = sequence;
    claim_plaintext(to.group, to.state, to.sock, to.cookie, length_of(registers, number));
    return 0;
}

INLINE int note_own_writer(void)
{
    u64 registers = own_registers();
    struct writing to;
    note_writer(registers, number_in(registers), &to);
    return PASS;
}

/* A datagram, and the data in a SYN, leave while their syscall is running. */
int before_egress(struct __sk_buff *skb)
{
    u64 cookie = bpf_get_socket_cookie(skb);
    struct socket_state *state = sockets.lookup(&cookie);
    return state && state->started && state->protocol == PROTOCOL_TCP ? PASS : note_own_writer();
}

int before_connect(struct bpf_sock_addr *to)
{
    return note_own_writer();
}
