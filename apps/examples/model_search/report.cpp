#include "apps/examples/model_search/report.hpp"

#include <cstdio>

namespace {

void print_score(const score& each) {
  std::printf("rate %-5g  l2 %-6g  degree %d  ", each.settings.rate, each.settings.l2,
              each.settings.degree);
  if (each.accuracy)
    std::printf("accuracy %.4f\n", *each.accuracy);
  else
    std::printf("failed: %s\n", each.failure.c_str());
}

} // namespace

void print_progress(const score& latest, std::size_t done, std::size_t total) {
  std::printf("[%zu/%zu] ", done, total);
  print_score(latest);
  std::fflush(stdout);
}

void print_ranking(std::span<const score> best_first) {
  std::printf("\nRanking\n");
  int place = 0;
  for (const auto& each : best_first) {
    std::printf("%4d. ", ++place);
    print_score(each);
  }
  std::fflush(stdout);
}

void print_winner(const candidate& winner, double test_accuracy) {
  std::printf("\nWinner: rate %g, l2 %g, degree %d, with test accuracy %.4f\n", winner.rate,
              winner.l2, winner.degree, test_accuracy);
}
