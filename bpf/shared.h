/* What the kernel and user space both read. interlock/sensor/loader/layout.py is its twin, and a test compares them. */

#define MAX_GROUPS 1024
#define TAIL_BYTES 32
#define PATH_BYTES 1024

enum kind {
    KIND_PACKET = 1, /* new bytes of a packet, from `sequence` on */
    KIND_WRITE,      /* bytes written to a socket whose packets are not seen */
    KIND_PLAINTEXT,  /* bytes given to the TLS connection `token` */
    KIND_SEALED,     /* that connection's ciphertext starts at `sequence` of this socket */
    KIND_PEER,       /* the name of a Unix socket's peer */
    KIND_CONNECT,
    KIND_CLOSE,
    KIND_ANSWER,     /* a message from port 53 */
    KIND_OPEN,       /* the path of inode `token`, last name first */
    KIND_INSPECT,    /* this process is about to use TLS */
    KIND_WAITING,    /* this socket, or paused process, waits for the records before this one to be read */
};

enum record_flag {
    RECORD_HELD = 1,
    RECORD_DENIED = 2,
    RECORD_UNREAD = 4,
    RECORD_PAUSED = 8,
    RECORD_CUT = 16,
    RECORD_CONTINUED = 32,
    RECORD_IN_MEMORY = 64, /* what follows is a `struct stretch`, in place of the bytes themselves */
};

enum group_flag {
    GROUP_ENFORCE = 1,
    GROUP_ARMED = 2, /* there are secrets to look for */
    GROUP_STOPPED = 4,
    GROUP_TLS = 8,
    GROUP_OPENS = 16,
    GROUP_ANY_PATH = 32, /* no hint narrows down which files may be sensitive */
    GROUP_RECORDED = 64, /* private and hidden files are of interest, sensitive or not */
    GROUP_FORGOTTEN = 128, /* nobody reads the records of its last sockets */
};

enum protocol { PROTOCOL_OTHER = 0, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17, PROTOCOL_UNIX = 255 };
enum hint { HINT_NAME = 1, HINT_START, HINT_END };
enum release_kind { RELEASE_PACKETS = 1, RELEASE_SEALED };

/* `length` bytes follow it. IPv4 addresses are mapped into IPv6. */
struct record {
    u64 cgroup;
    u64 socket;
    u64 token;
    u32 length;
    u32 sequence;
    u32 ticket;
    u32 pid;
    u32 descriptor;
    u16 syscall;
    u16 port;
    u16 local_port;
    u8 kind;
    u8 protocol;
    u32 flags;
    u32 uid;
    u32 gid;
    u8 address[16];
    u8 local_address[16];
    u8 program[16];
};

/* Bytes in the memory of a paused process. */
struct stretch {
    u64 address;
    u64 length;
    u64 last_word; /* or 0; by this a reader can tell that the process went on and changed them */
};

/* One watched cgroup. Each field has one writer, so that neither side needs a lock. */
struct group {
    u64 cgroup;
    u64 namespace_device; /* of the pid namespace in which pids are reported */
    u64 namespace_inode;
    u64 root_mount;       /* of the folder from which paths are reported */
    u64 root_inode;
    u32 flags;
    u32 epoch;
    u64 opens_settled;
    u64 pauses_ended;
    /* The kernel writes the rest. */
    u64 opens_asked;
    u64 pauses_begun;     /* other than for an open */
    u64 lost_payloads;
    u64 lost_events;
    u8 tail[TAIL_BYTES]; /* the last short sends, which the first bytes of a new socket may continue */
};

/* What a program that is attached to a cgroup knows of it. */
struct membership {
    u64 cgroup;
    u64 slot;
};

struct hint_key {
    u64 text;
    u64 kind;
};

struct release_key {
    u64 socket;
    u64 kind;
};

struct release {
    u32 sequence;
    u32 ticket;
    u32 is_partial; /* of this ticket's ciphertext, only what comes before `sequence` may go */
};

/* A refused datagram that the engine found harmless, so that sending it again succeeds. */
struct datagram {
    u64 cgroup;
    u64 window;
    u8 address[16];
    u32 port;
    u32 length;
};
