"""Packet captures as sessions, and sessions as captures. Only `packets` imports scapy."""
