/* The way out of every syscall on the machine, and what a syscall's registers say. */

#define PROT_EXEC 4

INLINE bool sends(u32 number)
{
    return number == NR_write || number == NR_sendto || number == NR_writev || number == NR_sendmsg ||
           number == NR_sendmmsg || number == NR_sendfile || number == NR_splice || number == NR_pwritev2;
}

INLINE bool opens(u32 number)
{
    return number == NR_openat || number == NR_open || number == NR_openat2;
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

INLINE u64 own_registers(void)
{
    return bpf_task_pt_regs(bpf_get_current_task_btf());
}

/* The verifier knows what own_registers() points to, so this needs no call to read it. */
INLINE u32 number_in(u64 registers)
{
    return *(u32 *)(registers + AT_syscall_number);
}

INLINE void note_insider(struct group *group)
{
    u64 process = bpf_get_current_pid_tgid() >> 32, cgroup = group->cgroup;
    insiders.update(&process, &cgroup);
}

/* Every process pays for what comes before group_of_task(). */
int syscall_left(struct bpf_raw_tracepoint_args *call)
{
    s64 result = call->args[1];
    if (result < 0)
        return 0;
    u64 registers = own_registers();
    u32 number = number_in(registers);
    bool serves = number == NR_bind || number == NR_listen;
    if (!opens(number) && !sends(number) && !serves && number != NR_execve && number != NR_mmap)
        return 0;
    struct group *group = group_of_task();
    if (!group)
        return 0;
    if (opens(number)) {
        if (group->flags & GROUP_OPENS)
            opened(group, result);
    } else if (serves) {
        note_insider(group);
    } else if (number == NR_execve) {
        inspect_early(group, 0, true);
    } else if (number == NR_mmap) {
        if (!(group->flags & GROUP_ENFORCE) && (FIELD(registers, syscall_2) & PROT_EXEC))
            inspect_early(group, FIELD(registers, syscall_4), false);
    } else if (result) {
        u64 sock = sock_of(descriptor_of(registers, number));
        if (!sock)
            return 0;
        u64 cookie = FIELD(sock, sock_common_skc_cookie);
        struct socket_state *state = sockets.lookup(&cookie);
        if (!state)
            wrote(group, registers, number, sock, result);
        else if (state->protocol == PROTOCOL_TCP)
            state->is_writing = false;
        else
            pace_sender(group);
    }
    return 0;
}
