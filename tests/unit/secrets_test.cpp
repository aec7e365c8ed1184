#include "model/secrets.h"

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

namespace metric_bisect {
namespace {

std::string masked_command(const Strings& words) {
  Secrets secrets;
  secrets.learn_from(words);
  // The second command stands for one that a sentence quotes.
  const std::string quoted = secrets.masked(shell_join(words));
  std::string command = shell_join(secrets.masked(words));
  CHECK(contains(quoted, "MASKED") == contains(command, "MASKED"));
  return command;
}

TEST_CASE("a word that is no secret is never masked") {
  for (const char* text : {"--sort-key length --max-length 5",
                           "--key length --max-length 5",
                           "--cache-key a81f03c9d2e7",
                           "--max-tokens 123456 --token-budget 409600 --eos-token endoftext",
                           "--tokenizer meta-llama/Llama-3.1-8B",
                           "TOKENIZERS_PARALLELISM=false PWD=work OLDPWD=before",
                           "--token-file secrets.txt --password-stdin data",
                           "--first-pass inline --num-pass 2 FILE_PAT=*.ckpt",
                           "ssh://git@host/repo https://alice@host/x",
                           "--use-auth-token true --auth none",
                           "SSH_AUTH_SOCK=agent.123456 KEYBOARD=german",
                           "--weights-key layer1.weight --secret-name training",
                           "--no-password input.txt --use_auth_token train.json --ask-password Data_V2x.csv",
                           "--password -v --pw 16",
                           "--user 1000:1000 --user me:me --user me:users -u module:main",
                           "my.token input -e HF_TOKEN image",
                           "--stop-tokens END_OF_TEXT --sort-keys a81f03c9d2e7 --new-tokens 4096",
                           "HF_TOKEN=$HF_TOKEN",
                           "unexpected token: newline",
                           "the bearer of KeyError: weights"}) {
    CHECK(masked_command(split(text, " ")) == shell_join(split(text, " ")));
  }
}

TEST_CASE("a secret is masked by its name, its place or its shape") {
  const std::string filler(24, 'x');
  for (const auto& [words, expected] : std::vector<std::pair<Strings, std::string>>{
           {{"GITHUB_PAT=madeup", "HF_AUTH=other", "MYSQL_PWD=pw", "DB_PASS=x1"},
            "GITHUB_PAT=MASKED HF_AUTH=MASKED MYSQL_PWD=MASKED DB_PASS=MASKED"},
           {{"WANDB_API_KEY=abcdef", "--copy", "abcdef"}, "WANDB_API_KEY=MASKED --copy MASKED"},
           {{"--key", "9f8a7b6c5d4e", "--apiKey=short"}, "--key MASKED --apiKey=MASKED"},
           {{"https://madeUpToken@host/a", "https://me:pw@host"},
            "https://MASKED@host/a https://me:MASKED@host"},
           {{"https://madeUpToken:x-oauth-basic@host"}, "https://MASKED:x-oauth-basic@host"},
           {{"https://host/?a=1&access_token=abc&b=2"}, "'https://host/?a=1&access_token=MASKED&b=2'"},
           {{"--api-keys", "madeUp1x", "madeUp2x", "data"}, "--api-keys MASKED MASKED data"},
           {{"--hf-tokens", "madeup"}, "--hf-tokens MASKED"},
           {{"--pw", "short"}, "--pw MASKED"},
           {{"--use_auth_token", "madeUp3x"}, "--use_auth_token MASKED"},
           {{"Server=x;Pwd=one;", "UID=me;PWD=two"}, "'Server=x;Pwd=MASKED;' 'UID=me;PWD=MASKED'"},
           {{"--user", "bob:one", "--proxy-user=al:two"}, "--user bob:MASKED --proxy-user=al:MASKED"},
           {{"https://me:a/b@host", "https://host:80/a@b"}, "https://me:MASKED@host https://host:80/a@b"},
           {{"-u", "bob:madeUp4x"}, "-u bob:MASKED"},
           {{"TRAIN.PASSWORD", "one", "TRAIN.SIZE", "large"}, "TRAIN.PASSWORD MASKED TRAIN.SIZE large"},
           {{"-H", "X-Api-Key: madeup"}, "-H 'X-Api-Key: MASKED'"},
           {{"-H", "Authorization: Basic bWU6cHc="}, "-H 'Authorization: Basic MASKED'"},
           {{R"({"password": "a b"})"}, R"('{"password": "MASKED"}')"},
           {{R"({"token":["madeUp5x"],"name":"madeUp6x"})"}, R"('{"token":["MASKED"],"name":"madeUp6x"}')"},
           {{R"({"api_key": {"value": "madeUp7x"}})"}, R"('{"api_key": {"value": "MASKED"}}')"},
           {{"<password>one</password><size>two</size>"}, "'<password>MASKED</password><size>two</size>'"},
           {{R"(["--password", "one", "--token", "--size", "two"])"},
            R"('["--password", "MASKED", "--token", "--size", "two"]')"},
           {{"ghp_" + filler, "--id=hf_" + filler}, "MASKED --id=MASKED"},
           {{"--password", "length", "--max-length", "5"}, "--password MASKED --max-length 5"}}) {
    CHECK(masked_command(words) == expected);
  }
}

TEST_CASE("a secret that a script sets is known wherever it shows") {
  remember_secrets({"token = next_token(text)\nSERVICE_SECRET := fromMake\napi_key = 'fromPython'\n"});
  CHECK(Secrets().masked(std::string("fromMake, fromPython, next_token(text)")) ==
        "MASKED, MASKED, next_token(text)");
}

}  // namespace
}  // namespace metric_bisect
