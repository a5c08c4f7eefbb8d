/* A library that finds its data by a path compiled into it, as much HPC software does. */
#include <stdio.h>

int greet(const char *name) {
    char words[100];
    FILE *file = fopen(PREFIX "/share/greeting.txt", "r");
    if (!file || fscanf(file, "%99[^\n]", words) != 1) {
        perror(PREFIX "/share/greeting.txt");
        return 1;
    }
    printf("%s, %s!\n", words, name);
    return fclose(file);
}
