// Makes, counts and sorts words for the given number of seconds.
#include <algorithm>
#include <chrono>
#include <map>
#include <sstream>
#include <vector>

__attribute__((noinline)) std::vector<std::string> make_words()
{
	std::vector<std::string> words;

	for (int i = 0; i < 2000; i++) {
		std::ostringstream word;

		word << 'w' << i * 7919 % 1009;
		words.push_back(word.str());
	}
	return words;
}

__attribute__((noinline)) size_t count_words(std::vector<std::string> words)
{
	std::map<std::string, int> counts;

	for (const auto &word : words)
		counts[word]++;
	std::sort(words.begin(), words.end());
	return counts.size();
}

int main(int argc, char **argv)
{
	using std::chrono::steady_clock;
	const auto end = steady_clock::now() + std::chrono::seconds(std::stoi(argv[1]));

	while (steady_clock::now() < end)
		if (count_words(make_words()) != 1009)
			return 1;
	return 0;
}
