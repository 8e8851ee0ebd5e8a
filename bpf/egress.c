/* Every packet that leaves a watched cgroup: scanned, sent up once, and held if it may carry a secret.
 *
 * TCP sends a dropped packet again, so for TCP a drop is a hold. `triage` decides what it can, `scan` looks
 * for tainted windows, and `conclude` acts on the answer. A packet that could not be scanned counts as a hit,
 * which is also what keeps everything held once the loader has died.
 */

#define MAX_PACKET_CHUNKS 16
#define DNS_PORT 53

enum { DROP, PASS, SCAN, REPORT };
/* What these hand on in skb->cb. */
enum { CB_START, CB_POSITION, CB_HIT, CB_WINDOW_LOW, CB_WINDOW_HIGH };

struct packet {
    struct record head;
    u32 payload; /* where it starts */
};

INLINE bool parse_packet(struct __sk_buff *skb, struct packet *packet, bool outgoing)
{
    struct record *head = &packet->head;
    u8 *remote = outgoing ? head->address : head->local_address;
    u8 *local = outgoing ? head->local_address : head->address;
    union { u8 bytes[40]; u16 halves[20]; u32 words[10]; } header __attribute__((aligned(8)));
    u32 offset;
    u8 protocol;
    if (bpf_skb_load_bytes(skb, 0, &header, 20))
        return false;
    if (header.bytes[0] >> 4 == 4) {
        offset = (header.bytes[0] & 15) * 4;
        protocol = header.bytes[9];
        map_ipv4(local, header.words[3]);
        map_ipv4(remote, header.words[4]);
    } else {
        if (bpf_skb_load_bytes(skb, 0, &header, 40))
            return false;
        offset = 40;
        protocol = header.bytes[6];
        __builtin_memcpy(local, header.bytes + 8, 16);
        __builtin_memcpy(remote, header.bytes + 24, 16);
    }
    if (protocol == PROTOCOL_TCP && !bpf_skb_load_bytes(skb, offset, &header, 20)) {
        bool syn = header.bytes[13] & 2;
        head->sequence = bpf_ntohl(header.words[1]) + syn;
        offset += (header.bytes[12] >> 4) * 4;
    } else if (protocol == PROTOCOL_UDP && !bpf_skb_load_bytes(skb, offset, &header, 8)) {
        offset += 8;
    } else {
        protocol = header.words[0] = 0;
    }
    head->protocol = protocol;
    head->port = bpf_ntohs(header.halves[outgoing]);
    head->local_port = bpf_ntohs(header.halves[!outgoing]);
    packet->payload = offset;
    return true;
}

INLINE struct socket_state *state_of(u64 cookie)
{
    struct socket_state *state = sockets.lookup(&cookie);
    if (state)
        return state;
    struct socket_state fresh = {};
    sockets.insert(&cookie, &fresh);
    return sockets.lookup(&cookie);
}

/* Shift the packet's bytes from `start` to `end` into `tail`. */
INLINE void extend_tail(struct __sk_buff *skb, u8 *tail, u32 start, u32 end)
{
    u8 joined[2 * TAIL_BYTES] __attribute__((aligned(8))) = {};
    u64 length = bounded(end - start < TAIL_BYTES ? end - start : TAIL_BYTES, TAIL_BYTES);
    __builtin_memcpy(joined, __builtin_assume_aligned(tail, 8), TAIL_BYTES);
    if (length && !bpf_skb_load_bytes(skb, end - length, joined + TAIL_BYTES, length))
        bpf_probe_read_kernel(tail, TAIL_BYTES, joined + length);
}

INLINE bool was_found_harmless(struct record *head, u32 length)
{
    struct datagram datagram = {.cgroup = head->cgroup, .window = head->token, .port = head->port, .length = length};
    __builtin_memcpy(datagram.address, head->address, sizeof(datagram.address));
    return harmless_datagrams.lookup(&datagram) != NULL;
}

/* Returns how many bytes went up. */
INLINE u32 report_packet(struct record *head, struct __sk_buff *skb, u64 from, u64 length)
{
    u64 done = 0;
#pragma nounroll
    for (int chunk = 1; chunk < MAX_PACKET_CHUNKS && length > done + CHUNK_BYTES; chunk++) {
        if (!report_chunk(head, FROM_PACKET, skb, from + done, CHUNK_BYTES))
            return done;
        done += CHUNK_BYTES;
        head->sequence += CHUNK_BYTES;
        head->flags |= RECORD_CONTINUED;
    }
    u64 rest = MIN(length - done, CHUNK_BYTES);
    return report_chunk(head, FROM_PACKET, skb, from + done, rest) ? done + rest : done;
}

/* Send up the packet's bytes from CB_START on. Returns whether it may pass. */
int conclude(struct __sk_buff *skb)
{
    struct group *group = group_of(own_membership());
    u64 cookie = bpf_get_socket_cookie(skb);
    struct socket_state *state = sockets.lookup(&cookie);
    struct packet packet = {};
    if (!group || !state || !parse_packet(skb, &packet, true))
        return false;
    struct record *head = &packet.head;
    head->cgroup = group->cgroup;
    head->socket = cookie;
    head->token = skb->cb[CB_WINDOW_LOW] | (u64)skb->cb[CB_WINDOW_HIGH] << 32;
    bool stream = head->protocol == PROTOCOL_TCP, hold = skb->cb[CB_HIT];
    u32 start = skb->cb[CB_START], length = skb->len - start, first = head->sequence + start - packet.payload;
    if (hold && !stream && was_found_harmless(head, length))
        hold = false;
    head->kind = KIND_PACKET;
    head->flags = hold ? RECORD_HELD : 0;
    head->sequence = first;
    head->ticket = length;
    name_writer(head, state);
    /* First, because the release may come before this program ends. */
    if (stream && hold)
        state->holding = true;
    u32 done = report_packet(head, skb, start, length);
    if (stream && hold) {
        length = done; /* the rest comes round again */
    } else if (done < length) {
        __sync_fetch_and_add(&group->lost_payloads, 1);
    }
    state->reported = first + length;
    extend_tail(skb, state->tail, start, start + length);
    if (length < TAIL_BYTES)
        extend_tail(skb, group->tail, start, start + length);
    if (!hold)
        state->passed = first + length;
    return !hold;
}

/* A TLS handshake waits until the process's TLS library has been probed. */
INLINE void notice_handshake(struct __sk_buff *skb, struct group *group, struct socket_state *state,
                             struct packet *packet)
{
    u8 start[6];
    if (bpf_skb_load_bytes(skb, packet->payload, start, sizeof(start)))
        return;
    if (start[0] != 22 || start[1] != 3 || (start[5] != 1 && start[5] != 2))
        return;
    struct record *head = &packet->head;
    state->encrypted = true;
    head->kind = KIND_INSPECT;
    head->flags = group->flags & GROUP_ENFORCE ? RECORD_HELD : 0;
    head->ticket = state->ticket_asked + 1;
    name_writer(head, state);
    if (report_event(group, head) && head->flags) {
        state->sealed_from = head->sequence;
        state->ticket_asked = head->ticket;
    }
}

/* Ciphertext waits until the engine has judged its plaintext. */
INLINE bool awaits_plaintext(struct socket_state *state, u64 cookie, u32 end)
{
    if (state->ticket_asked == state->ticket_judged)
        return false;
    struct release_key key = {cookie, RELEASE_SEALED};
    struct release *release = releases.lookup(&key);
    if (release && release->is_partial) {
        /* A write may be given up halfway, and then the ciphertext of a later one takes its place. */
        if (release->ticket == state->ticket_asked && !is_after(end, release->sequence))
            return false;
    } else if (release && is_after(release->ticket, state->ticket_judged)) {
        state->sealed_from = release->sequence;
        state->ticket_judged = release->ticket;
    }
    return state->ticket_asked != state->ticket_judged && is_after(end, state->sealed_from);
}

INLINE bool is_still_held(struct socket_state *state, u64 cookie)
{
    struct release_key key = {cookie, RELEASE_PACKETS};
    struct release *release = state->holding ? releases.lookup(&key) : NULL;
    if (release && release->sequence == state->reported)
        state->holding = false;
    return state->holding;
}

/* While the engine is behind, a socket takes a place in the queue, and the loader wakes it on getting there. */
INLINE bool waits_its_turn(struct group *group, struct socket_state *state, struct record *head, u32 length)
{
    if (!is_paced(group))
        return false;
    if (ASK_RING(payloads, BPF_RB_CONS_POS) < state->waits_until)
        return true;
    if (BYTES_IN(payloads) <= (length > MEDIUM_BYTES ? BUSY_BYTES : CROWDED_BYTES))
        return false;
    head->kind = KIND_WAITING;
    head->flags = 0;
    name_writer(head, state);
    u64 place = ASK_RING(payloads, BPF_RB_PROD_POS);
    if (!payloads.ringbuf_output(head, sizeof(*head), 0))
        state->waits_until = place + 1;
    return true;
}

/* Returns PASS or DROP, or what is to be done with new bytes. */
int triage(struct __sk_buff *skb)
{
    struct membership *member = own_membership();
    if (!member->cgroup)
        return PASS; /* attached a moment ago, and not watched yet */
    struct group *group = group_of(member);
    struct packet packet = {};
    if (!group || !parse_packet(skb, &packet, true))
        return DROP;
    if (packet.payload >= skb->len)
        return PASS;
    if (group->flags & GROUP_STOPPED)
        return DROP;
    u64 cookie = bpf_get_socket_cookie(skb);
    struct socket_state *state = state_of(cookie);
    if (!state) {
        __sync_fetch_and_add(&group->lost_payloads, 1);
        return is_guarding(group) ? DROP : PASS;
    }
    packet.head.cgroup = group->cgroup;
    packet.head.socket = cookie;
    u32 start = packet.payload, sequence = packet.head.sequence, end = sequence + skb->len - start;
    if (!state->started) {
        state->started = true;
        state->protocol = packet.head.protocol;
        state->passed = state->reported = sequence;
        __builtin_memcpy(state->tail, group->tail, TAIL_BYTES);
    }
    bool hold = false;
    if (packet.head.protocol == PROTOCOL_TCP) {
        if (!is_after(end, state->passed))
            return PASS;
        if (!state->encrypted && (group->flags & GROUP_TLS))
            notice_handshake(skb, group, state, &packet);
        if (group->opens_asked != group->opens_settled || awaits_plaintext(state, cookie, end))
            return DROP;
        hold = is_still_held(state, cookie);
        if (!is_after(end, state->reported)) {
            if (!hold)
                state->passed = end;
            return hold ? DROP : PASS;
        }
        if (is_after(state->reported, sequence))
            start += state->reported - sequence;
        if (waits_its_turn(group, state, &packet.head, skb->len - start))
            return DROP;
    }
    skb->cb[CB_START] = skb->cb[CB_POSITION] = start;
    skb->cb[CB_WINDOW_LOW] = skb->cb[CB_WINDOW_HIGH] = 0;
    skb->cb[CB_HIT] = hold || is_guarding(group);
    return !hold && is_guarding(group) ? SCAN : REPORT;
}

/* It has no variables of its own, because a chain of calls shares one stack of 512 bytes. */
int egress(struct __sk_buff *skb)
{
    int next = CALL(triage, skb);
    if (next == SCAN)
        scanner.call(skb, 0);
    else if (next != REPORT)
        return next & PASS; /* in a range that the verifier can see */
    return CALL(conclude, skb) ? PASS : DROP;
}

/* DNS answers, which say what names an address has. */
int ingress(struct __sk_buff *skb)
{
    struct group *group = group_of(own_membership());
    struct packet packet = {};
    if (!group || !parse_packet(skb, &packet, false) || packet.head.port != DNS_PORT || packet.payload >= skb->len)
        return PASS;
    struct record *record = events_have_room(&packet.head)
                                ? events.ringbuf_reserve(sizeof(struct record) + MEDIUM_BYTES) : NULL;
    if (!record) {
        __sync_fetch_and_add(&group->lost_events, 1);
        return PASS;
    }
    *record = packet.head;
    record->cgroup = group->cgroup;
    record->kind = KIND_ANSWER;
    record->length = skb->len - packet.payload;
    u64 length = bounded(record->length, MEDIUM_BYTES);
    if (length && !bpf_skb_load_bytes(skb, packet.payload, record + 1, length))
        events.ringbuf_submit(record, 0);
    else
        events.ringbuf_discard(record, 0);
    return PASS;
}
