// What differs between POSIX and Windows. Text is UTF-8, and failures throw std::runtime_error.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

using Environment = std::map<std::string, std::string>;

std::string plugin_path();
Environment host_environment();

// A process with a pipe each way and a file of shared memory, none of which has a name.
class Child {
  public:
    // The numbers by which the child knows those three go between `command` and `last_argument`.
    Child(std::vector<std::string> command, const std::string& last_argument, const Environment& environment);
    ~Child();

    // False if the child takes no more.
    bool write(const std::string& bytes);
    // Waits. Empty once the child has gone.
    std::string read();
    void kill();
    // Ends the child if need be, and says how it went, such as "exit code 1".
    std::string finish();
    // The end of what it printed.
    std::string output();

    // Grows the shared memory to hold this region, which stays mapped while this object lives.
    void* map(uint64_t offset, uint64_t size);

  private:
    struct State;
    std::unique_ptr<State> state_;
};
