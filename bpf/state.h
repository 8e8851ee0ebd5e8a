/* The maps, and how a program finds the group that it is running for. */

/* Where /proc/kallsyms hides its addresses, bcc takes these for missing, and puts an older helper in their place. */
#undef bpf_probe_read_kernel
#undef bpf_probe_read_kernel_str
#undef bpf_probe_read_user

#define INLINE static __always_inline
/* The verifier walks every turn of a loop, once for each way of reaching it, but a subprogram only once. So each
 * long loop's body is a subprogram. bcc cannot call one, so the call names it by a number, and compiler.py links it.
 */
#define CALL(subprogram, argument) ((int (*)(void *))SUBPROGRAM_##subprogram)(argument)
#define MIN(one, other) ((one) < (other) ? (one) : (other))
#define MAX_CGROUP_DEPTH 16
#define MAX_SOCKETS 65536
#define MAX_REMEMBERED 8192
#define PAYLOAD_RING_BYTES (16 << 20)
#define EVENT_RING_BYTES (4 << 20)

struct socket_state {
    u8 tail[TAIL_BYTES]; /* the bytes before `reported` */
    u8 address[16];
    u8 program[16];      /* with pid, descriptor and syscall: the last to write */
    u64 tls;             /* the TLS connection that last wrote here */
    u64 waits_until;     /* its packets wait until the ring of payloads has been read past this position */
    u32 pid;
    u32 descriptor;
    u32 passed;          /* sequence numbers: bytes before this have left... */
    u32 reported;        /* ...and bytes before this have been scanned */
    u32 sealed_from;     /* ciphertext waits from here on while tickets differ */
    u32 ticket_asked;
    u32 ticket_judged;
    u32 writing_from;    /* where the running write began, if is_writing */
    u16 syscall;
    u16 port;
    u8 protocol;
    u8 started;
    u8 holding;
    u8 encrypted;
    u8 followed;         /* its TCP state is followed, so it outlives its descriptor */
    u8 orphaned;
    u8 is_writing;
};

struct tls_key {
    u64 process;
    u64 connection;
};

struct tls_state {
    u64 socket;
    u64 start, reported, end; /* the last buffer, and how much of it has been sent up */
    u64 last_word;
    u64 unsealed;             /* plaintext bytes that no socket has claimed yet */
    u32 sequence;             /* where the buffer's ciphertext starts, once is_located */
    u8 is_located;
    u8 is_unfinished;         /* the buffer is too large to be read twice, and its call may not be over */
};

struct seen_key {
    u64 cgroup;
    u64 object;
    u64 version;
};

BPF_HASH(slots, u64, u32, MAX_GROUPS);
BPF_F_TABLE("array", u32, struct group, groups, MAX_GROUPS, BPF_F_MMAPABLE);
BPF_CGROUP_STORAGE(memberships, struct membership);
BPF_F_TABLE("hash", u64, struct socket_state, sockets, MAX_SOCKETS, BPF_F_NO_PREALLOC);
BPF_TABLE("lru_hash", struct release_key, struct release, releases, MAX_REMEMBERED);
BPF_TABLE("lru_hash", struct datagram, u8, harmless_datagrams, MAX_REMEMBERED);
BPF_TABLE("lru_hash", struct seen_key, u8, seen, 4 * MAX_REMEMBERED);
BPF_TABLE("lru_hash", u64, u64, insiders, MAX_REMEMBERED);
BPF_TABLE("lru_hash", struct tls_key, struct tls_state, tls_states, MAX_REMEMBERED);
BPF_TABLE("lru_hash", u64, u64, tls_writers, MAX_REMEMBERED);
BPF_HASH(hints, struct hint_key, u8, 1024);
BPF_PROG_ARRAY(scanner, 1); /* the kernel empties it when the loader dies */

/* Two rings, so that a storm of connects or opens cannot starve payloads. */
BPF_RINGBUF_OUTPUT(payloads, PAYLOAD_RING_BYTES / PAGE_SIZE);
BPF_RINGBUF_OUTPUT(events, EVENT_RING_BYTES / PAGE_SIZE);

/* For programs that every process on the machine runs into. */
INLINE struct group *group_of_task(void)
{
    u32 slot = MAX_GROUPS;
    for (int level = 1; level <= MAX_CGROUP_DEPTH; level++) {
        u64 cgroup = bpf_get_current_ancestor_cgroup_id(level);
        if (!cgroup)
            break;
        u32 *found = slots.lookup(&cgroup);
        if (found)
            slot = *found; /* the innermost wins */
    }
    return slot < MAX_GROUPS ? groups.lookup(&slot) : NULL;
}

/* For programs that are attached to a cgroup. NULL once its slot has gone to another. */
INLINE struct group *group_of(struct membership *member)
{
    u32 slot = member->slot;
    struct group *group = groups.lookup(&slot);
    return group && member->cgroup && group->cgroup == member->cgroup ? group : NULL;
}

INLINE struct membership *own_membership(void)
{
    return (struct membership *)(long)memberships.get_local_storage(0);
}

INLINE bool is_guarding(struct group *group)
{
    return (group->flags & (GROUP_ENFORCE | GROUP_ARMED)) == (GROUP_ENFORCE | GROUP_ARMED);
}

/* Whether its senders are slowed to the pace of the engine, so that no record is lost. */
INLINE bool is_paced(struct group *group)
{
    return (group->flags & (GROUP_ENFORCE | GROUP_FORGOTTEN)) == GROUP_ENFORCE;
}

/* Sequence numbers wrap. */
INLINE bool is_after(u32 one, u32 other)
{
    return (s32)(one - other) > 0;
}
