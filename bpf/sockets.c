/* The life of a watched cgroup's Internet sockets. */

#define SOCK_STREAM 1
#define TCP_NOTSENT_LOWAT 25
#define MAX_UNSENT_BYTES (1 << 20)

int socket_created(struct bpf_sock *sock)
{
    if (group_of(own_membership()))
        state_of(bpf_get_socket_cookie(sock));
    return PASS;
}

INLINE void forget_socket(struct group *group, struct socket_state *state, u64 cookie)
{
    struct record head = {.kind = KIND_CLOSE, .cgroup = group->cgroup, .socket = cookie, .port = state->port};
    head.protocol = state->protocol;
    __builtin_memcpy(head.address, state->address, sizeof(head.address));
    name_writer(&head, state);
    if (state->started)
        report_in_order(group, &head);
    else if (state->port)
        report_event(group, &head);
    sockets.delete(&cookie);
}

int socket_released(struct bpf_sock *sock)
{
    struct group *group = group_of(own_membership());
    if (!group)
        return PASS;
    u64 cookie = bpf_get_socket_cookie(sock);
    struct socket_state *state = sockets.lookup(&cookie);
    if (state && state->followed)
        state->orphaned = true;
    else if (state)
        forget_socket(group, state, cookie);
    return PASS;
}

/* While its packets wait, a writer gets only so far ahead of them, and so does the plaintext that it reports. */
INLINE void limit_unsent(struct bpf_sock_ops *ops)
{
    int limit = 0;
    bpf_getsockopt(ops, PROTOCOL_TCP, TCP_NOTSENT_LOWAT, &limit, sizeof(limit));
    if (limit)
        return;
    limit = MAX_UNSENT_BYTES;
    bpf_setsockopt(ops, PROTOCOL_TCP, TCP_NOTSENT_LOWAT, &limit, sizeof(limit));
}

/* TCP goes on sending after close(), so a socket is remembered until all that it had has been received. */
int tcp_changed(struct bpf_sock_ops *ops)
{
    struct group *group = group_of(own_membership());
    u32 op = ops->op, next = ops->args[1];
    if (!group)
        return PASS;
    if (op == BPF_SOCK_OPS_TCP_CONNECT_CB || op == BPF_SOCK_OPS_PASSIVE_ESTABLISHED_CB) {
        struct socket_state *state = state_of(bpf_get_socket_cookie(ops));
        if (state && !bpf_sock_ops_cb_flags_set(ops, ops->bpf_sock_ops_cb_flags | BPF_SOCK_OPS_STATE_CB_FLAG))
            state->followed = true;
        if (is_paced(group))
            limit_unsent(ops);
    } else if (op == BPF_SOCK_OPS_STATE_CB && (next == BPF_TCP_FIN_WAIT2 || next == BPF_TCP_CLOSE)) {
        u64 cookie = bpf_get_socket_cookie(ops);
        struct socket_state *state = sockets.lookup(&cookie);
        if (state)
            forget_socket(group, state, cookie);
    }
    return PASS;
}

/* The address is the kernel's own copy, which the process can no longer change. */
INLINE int connecting(struct bpf_sock_addr *to, struct membership *member, struct record *head)
{
    struct group *group = group_of(member);
    if (!group)
        return member->cgroup ? DROP : PASS;
    bool denied = group->flags & GROUP_STOPPED;
    if (to->type != SOCK_STREAM)
        return denied ? DROP : PASS;
    head->kind = KIND_CONNECT;
    head->cgroup = group->cgroup;
    head->socket = bpf_get_socket_cookie(to);
    head->protocol = PROTOCOL_TCP;
    head->port = bpf_ntohs(to->user_port);
    head->flags = denied ? RECORD_DENIED : 0;
    struct socket_state *state = state_of(head->socket);
    if (state) {
        name_writer(head, state);
        state->protocol = PROTOCOL_TCP;
        state->port = denied ? 0 : head->port;
        __builtin_memcpy(state->address, head->address, sizeof(state->address));
    }
    report_event(group, head);
    return denied ? DROP : PASS;
}

int connect4(struct bpf_sock_addr *to)
{
    struct membership *member = own_membership();
    struct record head = {};
    map_ipv4(head.address, to->user_ip4);
    return connecting(to, member, &head);
}

int connect6(struct bpf_sock_addr *to)
{
    struct membership *member = own_membership();
    struct record head = {};
#pragma unroll
    for (int word = 0; word < 4; word++)
        ((u32 *)head.address)[word] = ((volatile u32 *)to->user_ip6)[word];
    return connecting(to, member, &head);
}
