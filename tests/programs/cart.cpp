// A C++ function with another inlined into it.

#include <ctime>

namespace shop {

template <typename T> struct Cart {
    volatile T total = 0;

    __attribute__((always_inline)) void add(T price) { total = total + price; }

    __attribute__((noinline)) void fill() {
        while (std::clock() < CLOCKS_PER_SEC / 5)
            for (T price = 0; price < 100000; price++) add(price);
    }
};

} // namespace shop

int main() { shop::Cart<long>().fill(); }
