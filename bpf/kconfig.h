/* All that bcc's own headers need of a kernel source tree. Struct offsets come from the kernel's BTF. */
#pragma once

typedef signed char __s8, s8;
typedef unsigned char __u8, u8;
typedef short __s16, s16;
typedef unsigned short __u16, __be16, __le16, __sum16, u16;
typedef int __s32, s32;
typedef unsigned int __u32, __be32, __le32, __wsum, u32;
typedef long long __s64, s64;
typedef unsigned long long __u64, __be64, __le64, u64;
typedef unsigned long size_t, uintptr_t;
typedef _Bool bool;
enum { false, true };
struct pt_regs;

#define NULL ((void *)0)
#define CONFIG_BPF_SYSCALL 1
#define KERNEL_VERSION(a, b, c) (((a) << 16) + ((b) << 8) + (c))
#define LINUX_VERSION_CODE KERNEL_VERSION(5, 10, 0)
#define __aligned_u64 __u64 __attribute__((aligned(8)))
#define __always_inline inline __attribute__((always_inline))
