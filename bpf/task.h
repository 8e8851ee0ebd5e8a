/* Read the running task's kernel structures. Each AT_struct_field is an offset from the kernel's BTF. */

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define SIGSTOP 19
#define PIDTYPE_PGID 2
#define PIDTYPE_SID 3

INLINE u64 read_field(u64 address, u32 size)
{
    u64 value = 0;
    bpf_probe_read_kernel(&value, size, (void *)address);
    return value;
}

#define FIELD(base, name) read_field((u64)(base) + AT_##name, SIZE_##name)

INLINE u64 read_user(u64 address)
{
    u64 value = 0;
    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

/* The open file behind a descriptor, if it is of this type. */
INLINE u64 file_of(u32 descriptor, u32 type)
{
    u64 table = FIELD(FIELD(bpf_get_current_task(), task_struct_files), files_struct_fdt);
    if (descriptor >= FIELD(table, fdtable_max_fds))
        return 0;
    u64 file = read_field(FIELD(table, fdtable_fd) + descriptor * 8ULL, 8);
    return (FIELD(FIELD(file, file_f_inode), inode_i_mode) & S_IFMT) == type ? file : 0;
}

INLINE u32 own_pid(struct group *group)
{
    struct bpf_pidns_info ids = {};
    if (bpf_get_ns_current_pid_tgid(group->namespace_device, group->namespace_inode, &ids, sizeof(ids)))
        return bpf_get_current_pid_tgid() >> 32;
    return ids.tgid;
}

INLINE bool has_terminal(void)
{
    return FIELD(FIELD(bpf_get_current_task(), task_struct_signal), signal_struct_tty);
}

INLINE u64 id_of(u64 task, int type)
{
    return read_field(FIELD(task, task_struct_signal) + AT_signal_struct_pids + 8 * type, 8);
}

/* Whether its parent is a shell with job control, which would take a pause for Ctrl-Z. */
INLINE bool is_a_job(void)
{
    u64 task = bpf_get_current_task(), parent = FIELD(task, task_struct_real_parent);
    return has_terminal() && id_of(task, PIDTYPE_SID) == id_of(parent, PIDTYPE_SID) &&
           id_of(task, PIDTYPE_PGID) != id_of(parent, PIDTYPE_PGID);
}

/* A thread may have a name of its own; the process's is its first thread's. */
INLINE void read_program(u8 *program)
{
    u64 leader = FIELD(bpf_get_current_task(), task_struct_group_leader);
    bpf_probe_read_kernel(program, 16, (void *)(leader + AT_task_struct_comm));
}

INLINE void name_task(struct group *group, struct record *head)
{
    head->cgroup = group->cgroup;
    head->pid = own_pid(group);
    read_program(head->program);
}

INLINE bool is_first_sight(struct seen_key *key)
{
    u8 yes = 1;
    return !seen.lookup(key) && !seen.update(key, &yes);
}
