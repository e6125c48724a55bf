/* Loads, runs and unloads each library that it is given, and prints where each one was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*run)(void) = library ? (void (*)(void))dlsym(library, "run") : NULL;
        if (!run) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        printf("%p\n", (void *)run);
        run();
        dlclose(library);
    }
    return 0;
}
