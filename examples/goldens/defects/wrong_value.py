"""Swaps the two ends."""


def lerp(start, end, weight):
    return end + weight * (start - end)
