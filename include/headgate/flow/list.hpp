#pragma once

#include <cstdint>

#include "headgate/flow/record_pool.hpp"

namespace headgate::flow {

struct Neighbours {
  Index previous;
  Index next;
};

/// Records of a pool in the order of their arrival. `links` has an element for each record.
struct List {
  Index front = no_index;
  Index back = no_index;
  uint32_t size = 0;

  void push_back(Neighbours* links, Index index) {
    links[index] = {back, no_index};
    (back == no_index ? front : links[back].next) = index;
    back = index;
    ++size;
  }

  void remove(Neighbours* links, Index index) {
    const auto [previous, next] = links[index];
    (previous == no_index ? front : links[previous].next) = next;
    (next == no_index ? back : links[next].previous) = previous;
    --size;
  }
};

}  // namespace headgate::flow
