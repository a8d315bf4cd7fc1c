"""Processor time and peak memory of every command and public call, each beside a baseline."""
