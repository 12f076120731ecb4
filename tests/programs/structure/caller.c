// Link-time optimisation inlines callee.c into this file, so the entries of one unit refer to those of another.
unsigned scramble(unsigned value);

int main(int count, char **arguments) {
    return (int)scramble((unsigned)count + (unsigned)arguments[0][0]) & 1023; // calls scramble
}
