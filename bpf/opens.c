/* Files opened for reading, by the path that they really have.
 *
 * A file may be sensitive if a name in its path fits one of the hints. Until the engine has learnt such a file's
 * secrets, the group's TCP packets wait, and so does the opener, unless a terminal's job control would notice.
 */

#define FMODE_READ 1
#define S_IROTH 4
#define MAX_PATH_STEPS 32
#define NAME_BYTES 256
#define FOLD_CASE 0x2020202020202020ULL
#define REPEAT_SHIFT 36 /* the same file is reported again after about a minute */

INLINE bool has_hint(u64 text, enum hint kind)
{
    struct hint_key key = {text | FOLD_CASE, kind};
    return hints.lookup(&key) != NULL;
}

INLINE bool fits_a_hint(u64 name, u64 length)
{
    u64 start = 0;
    char first[16] __attribute__((aligned(8))) = {};
    bpf_probe_read_kernel_str(first, 9, (void *)name);
    __builtin_memcpy(&start, first, 8);
    return has_hint(start, HINT_NAME) || has_hint(start & 0xFFFFFF, HINT_START) ||
           has_hint(read_field(name + length - 3, 3), HINT_END);
}

/* Under chroot, Interlock's paths start at a folder that is not the top one. */
INLINE bool is_root(struct group *group, u64 mount, u64 dentry)
{
    return !((FIELD(mount, mount_mnt_id) ^ group->root_mount) |
             (FIELD(FIELD(dentry, dentry_d_inode), inode_i_ino) ^ group->root_inode));
}

/* Fills the record with the path's names, and sets RECORD_HELD if one fits a hint. */
INLINE void read_path(struct group *group, volatile struct record *record, u64 file)
{
    u64 dentry = FIELD(file, file_f_path_dentry), mount = FIELD(file, file_f_path_mnt) - AT_mount_mnt;
#pragma nounroll
    for (int step = 0; step < MAX_PATH_STEPS; step++) {
        if (is_root(group, mount, dentry))
            return;
        u64 parent = FIELD(dentry, dentry_d_parent);
        if (dentry == parent || dentry == FIELD(mount, mount_mnt_mnt_root)) {
            u64 outer = FIELD(mount, mount_mnt_parent);
            if (outer == mount)
                return;
            dentry = FIELD(mount, mount_mnt_mountpoint);
            mount = outer;
            continue;
        }
        u64 name = FIELD(dentry, dentry_d_name_name), used = record->length;
        if (used >= PATH_BYTES)
            break;
        long copied = bpf_probe_read_kernel_str((u8 *)(record + 1) + used, NAME_BYTES, (void *)name);
        if (copied <= 0)
            break;
        record->length += copied;
        if (fits_a_hint(name, copied - 1))
            record->flags |= RECORD_HELD;
        dentry = parent;
    }
    record->flags |= RECORD_CUT | RECORD_HELD;
}

/* A later policy may call such a file sensitive, so a recording names it. Most files are a program's own code. */
INLINE bool is_private_or_hidden(struct record *record, u64 inode)
{
    return !(FIELD(inode, inode_i_mode) & S_IROTH) || *(u8 *)(record + 1) == '.';
}

INLINE void opened(struct group *group, u32 descriptor)
{
    u64 file = file_of(descriptor, S_IFREG);
    if (!file || !(FIELD(file, file_f_mode) & FMODE_READ))
        return;
    u64 inode = FIELD(file, file_f_inode), number = FIELD(inode, inode_i_ino);
    struct seen_key key = {group->cgroup, FIELD(file, file_f_path_dentry)};
    key.version = number * HASH_FACTOR + FIELD(inode, inode_changed) + (FIELD(inode, inode_i_size) << 32);
    key.version ^= ((bpf_ktime_get_ns() >> REPEAT_SHIFT) + ((u64)group->epoch << 32)) * HASH_FACTOR;
    /* While an open is unsettled, this may be a second opener of that very file. */
    if (seen.lookup(&key) && group->opens_asked == group->opens_settled)
        return;
    struct record *record = events.ringbuf_reserve(sizeof(struct record) + PATH_BYTES + NAME_BYTES);
    if (!record) {
        __sync_fetch_and_add(&group->lost_events, 1);
        return;
    }
    u64 credentials = FIELD(bpf_get_current_task(), task_struct_cred);
    *record = (struct record){.kind = KIND_OPEN, .token = number, .descriptor = descriptor};
    /* An inode's number means something only on its own file system. */
    record->sequence = FIELD(FIELD(file, file_f_path_mnt) - AT_mount_mnt, mount_mnt_id);
    record->ticket = FIELD(FIELD(inode, inode_i_sb), super_block_s_dev);
    record->uid = FIELD(credentials, cred_fsuid);
    record->gid = FIELD(credentials, cred_fsgid);
    record->flags = group->flags & GROUP_ANY_PATH ? RECORD_HELD : 0;
    name_task(group, record);
    read_path(group, record, file);
    if (!(record->flags & RECORD_HELD) && !(group->flags & GROUP_RECORDED && is_private_or_hidden(record, inode))) {
        is_first_sight(&key);
        events.ringbuf_discard(record, 0);
        return;
    }
    if (!events_have_room(record)) {
        events.ringbuf_discard(record, 0);
        __sync_fetch_and_add(&group->lost_events, 1);
        return;
    }
    if (!(group->flags & GROUP_ENFORCE))
        record->flags &= ~RECORD_HELD;
    if (record->flags & RECORD_HELD) {
        __sync_fetch_and_add(&group->opens_asked, 1);
        if (!has_terminal() && !bpf_send_signal(SIGSTOP))
            record->flags |= RECORD_PAUSED;
    }
    is_first_sight(&key);
    events.ringbuf_submit(record, 0);
}
