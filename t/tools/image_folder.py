#!/usr/bin/python3
"""Reads a folder of images as PyTorch's DataLoader does, with only the standard library.

usage: image_folder.py make DIR COUNT     writes COUNT images of 8 KiB, 200 to a class
       image_folder.py train DIR [EPOCHS] prints each epoch's time, and a checksum of all it read
"""
import multiprocessing
import os
import random
import sys
import time
import zlib

HEADER = b"P5 90 90 255\n"
LOADERS = 4
BATCH = 64


def make(top: str, count: int) -> None:
    pixels = random.Random(1)
    for number in range(count):
        folder = f"{top}/class{number // 200:03}"
        os.makedirs(folder, exist_ok=True)
        with open(f"{folder}/{number:06}.pgm", "wb") as image:
            image.write(HEADER + pixels.randbytes(8192 - len(HEADER)))


def load(path: str) -> int:
    with open(path, "rb") as image:
        return zlib.crc32(image.read())


def train(top: str, epochs: int) -> None:
    samples = sorted(f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
    order = random.Random(1)
    checksum = 0
    with multiprocessing.Pool(LOADERS) as loaders:
        for epoch in range(1, epochs + 1):
            start = time.monotonic()
            order.shuffle(samples)
            for value in loaders.imap(load, samples, BATCH):
                checksum = zlib.crc32(value.to_bytes(4, "big"), checksum)
            print(f"epoch {epoch}: {len(samples)} images in {time.monotonic() - start:.2f} s")
    print(f"checksum {checksum:08x}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["make"]:
        make(sys.argv[2], int(sys.argv[3]))
    else:
        train(sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 3)
