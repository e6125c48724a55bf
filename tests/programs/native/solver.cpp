// Computes on a thread, in a member of a template, in a function that is inlined into it.
#include "spin.h"

#include <thread>

namespace physics
{
inline __attribute__((always_inline)) void relax(int milliseconds)
{
    SPIN(milliseconds);
}

template <typename Real> struct Solver {
    __attribute__((noinline)) void step(int milliseconds)
    {
        relax(milliseconds);
    }
};
} // namespace physics

int main()
{
    std::thread([] { physics::Solver<double>().step(300); }).join();
}
