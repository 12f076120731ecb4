"""Shares work among a pool of processes, with the start method that the argument names."""

import multiprocessing
import sys
import time


def collatz_steps(block):
    steps = 0
    for number in range(block * 2500 + 1, (block + 1) * 2500 + 1):
        while number != 1:
            number = 3 * number + 1 if number % 2 else number // 2
            steps += 1
    time.sleep(0.005)
    return steps


if __name__ == "__main__":
    pool = multiprocessing.get_context(sys.argv[1]).Pool(3)
    print(pool.map(collatz_steps, range(16)))
    pool.close()
    pool.join()
