// Of 100 calls of shop::checkout, 25 throw out of it, and 25 catch inside it and return from there.

#include <stdexcept>

namespace shop {

[[gnu::noipa]] void pay(int number) {
    if (number % 4 == 0) {
        throw std::runtime_error("declined");
    }
    if (number % 4 == 1) {
        throw number;
    }
}

[[gnu::noipa]] int checkout(int number) {
    try {
        pay(number);
    } catch (int) {
        return 1;
    }
    return 0;
}

}  // namespace shop

int main() {
    int declined = 0;
    int recovered = 0;
    for (int number = 0; number < 100; number++) {
        try {
            recovered += shop::checkout(number);
        } catch (const std::runtime_error &) {
            declined++;
        }
    }
    return declined == 25 && recovered == 25 ? 0 : 1;
}
