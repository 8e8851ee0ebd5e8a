/* The two hooks that every syscall on the machine passes. */

#define PROT_EXEC 4
#define SUMMED_VECTORS 4

INLINE bool sends(u32 number)
{
    return number == NR_write || number == NR_sendto || number == NR_writev || number == NR_sendmsg ||
           number == NR_sendmmsg || number == NR_sendfile || number == NR_splice || number == NR_pwritev2;
}

INLINE u32 descriptor_of(u64 registers, u32 number)
{
    return number == NR_splice ? FIELD(registers, syscall_2) : FIELD(registers, syscall_0);
}

/* 0 for a pipe or a file, which is all that a call over stdio costs. */
INLINE u64 sock_of(u32 descriptor)
{
    u64 file = file_of(descriptor, S_IFSOCK);
    return file ? FIELD(FIELD(file, file_private_data), socket_sk) : 0;
}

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

/* Packets do not say who sent them, so each socket remembers its last writer. */
int syscall_entered(struct bpf_raw_tracepoint_args *call)
{
    struct group *group = group_of_task();
    if (!group)
        return 0;
    u64 registers = call->args[0];
    u32 number = call->args[1];
    if (number == NR_connect || number == NR_listen) {
        u64 process = bpf_get_current_pid_tgid() >> 32, cgroup = group->cgroup;
        insiders.update(&process, &cgroup);
    }
    if (number != NR_connect && !sends(number))
        return 0;
    u32 descriptor = descriptor_of(registers, number);
    u64 sock = sock_of(descriptor);
    if (!sock)
        return 0;
    u64 cookie = FIELD(sock, sock_common_skc_cookie);
    struct socket_state *state = sockets.lookup(&cookie);
    if (!state)
        return 0;
    state->pid = own_pid(group);
    state->descriptor = descriptor;
    state->syscall = number;
    read_program(state->program);
    if (state->encrypted)
        claim_plaintext(group, state, sock, cookie, length_of(registers, number));
    return 0;
}

int syscall_left(struct bpf_raw_tracepoint_args *call)
{
    struct group *group = group_of_task();
    if (!group)
        return 0;
    u64 registers = call->args[0];
    s64 result = call->args[1];
    u32 number = FIELD(registers, syscall_number);
    if (result < 0)
        return 0;
    if (number == NR_openat || number == NR_open || number == NR_openat2) {
        if (group->flags & GROUP_OPENS)
            opened(group, result);
    } else if (number == NR_execve) {
        inspect_early(group, 0, true);
    } else if (number == NR_mmap) {
        if (!(group->flags & GROUP_ENFORCE) && (FIELD(registers, syscall_2) & PROT_EXEC))
            inspect_early(group, FIELD(registers, syscall_4), false);
    } else if (result && sends(number)) {
        u64 sock = sock_of(descriptor_of(registers, number));
        if (!sock)
            return 0;
        u64 cookie = FIELD(sock, sock_common_skc_cookie);
        if (!sockets.lookup(&cookie))
            wrote(group, registers, number, sock, result);
    }
    return 0;
}
