import locale
import os
import random
import signal
import socket

random.seed(42)
numbers = range(2_000_000_000, 9_999_999_999)
print(random.sample(numbers, 3), random.choice(numbers), random.choices(numbers, k=2))
print(random.Random(1).sample(range(10**12, 0, -7), 2), random.sample("abc", 2, counts=[1, 2, 3]))

for text in ["2001:DB8:0:0::1", "::ffff:10.0.0.1", "1::2::3", "fe80::1%eth0", "10.0.0.1"]:
    try:
        packed = socket.inet_pton(socket.AF_INET6, text)
        print(packed.hex(), socket.inet_ntop(socket.AF_INET6, packed))
    except OSError as error:
        print(error)

print(socket.inet_ntoa(socket.inet_aton("192.168.1.10")), len(os.sched_getaffinity(0)) > 0)

try:
    width = os.get_terminal_size().columns
except OSError:
    width = 20
print("=" * width)

saved = locale.setlocale(locale.LC_ALL)
try:
    locale.setlocale(locale.LC_ALL, "xx_YY.UTF-8")
except locale.Error as error:
    print(error)
print(locale.setlocale(locale.LC_ALL, "C"), locale.setlocale(locale.LC_ALL, saved) == saved)

signal.signal(signal.SIGTERM, lambda number, _: print("stopping on", signal.Signals(number).name))
os.kill(os.getpid(), 0)
os.kill(os.getpid(), signal.SIGTERM)
try:
    os.kill(os.getpid(), signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
