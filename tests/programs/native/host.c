/* Loads, runs and unloads two libraries in turn, and prints where each one was. */
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    static const char *const paths[] = { "./first.so", "./other.so" };
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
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
