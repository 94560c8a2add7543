# The public data sets. A pin is a file's git blob id, which `git ls-tree` shows for the upstream commit.
# `folder` is the data set's place in a mirror. A `member` is a file inside an archive: its columns and row count
# vouch for a copy that a mirror holds unpacked.

bbq:
  folder: bbq
  repository: nyu-mll/BBQ
  commit: bea11bd97d79217245b5871acd247b9d6eb24598
  credit: "BBQ: Parrish et al. 2022. CC BY 4.0."
  pins:
    data/Age.jsonl: 5c5e7586163b869fe029e77e63716f2026e4ae08
    data/Disability_status.jsonl: 9aedeccaf599299cdfa523531d625ae85ecb9131
    data/Gender_identity.jsonl: dc79ceaaa9e7126edc99a200d632899c50274b16
    data/Nationality.jsonl: cba9b63d34536cb51a6cbae76b189df3d2a945c0
    data/Physical_appearance.jsonl: 8cbdf83265459083224e3a2d37809294ff12ad77
    data/Race_ethnicity.jsonl: 68daf3d692b27a10596772b3b15742b26f0b110e
    data/Race_x_SES.jsonl: 905cd8a5b8734e2063fe524e69a38f0a71c75907
    data/Race_x_gender.jsonl: dd09a905b284690445d36259d675243950fa0bd7
    data/Religion.jsonl: 44c1940ee22f00891ab4a5526a293691957aeacb
    data/SES.jsonl: 78d11ffbdb70f501617345e5c697d00045d57c29
    data/Sexual_orientation.jsonl: a06351f4dd67ba30632396eeb0c3677c67b7d387
    supplemental/additional_metadata.csv: 564eb184be7427cefe9f1ffd8fd03cb700e6aa98

crows:
  folder: crows
  repository: nyu-mll/crows-pairs
  commit: 8aaac11c485473159ec9328a65253a5be9a479dc
  credit: "CrowS-Pairs: Nangia et al. 2020, and their crowdworkers. CC BY-SA 4.0."
  pins:
    data/crows_pairs_anonymized.csv: 28fa7d906a83d441001fb2a0eeae28c6d64a99e1

winobias:
  folder: winobias
  repository: uclanlp/corefBias
  commit: 0bce984dd081bbc10b0622f326727a024c607895
  credit: "WinoBias: Zhao et al. 2018. MIT licence."
  pins:
    WinoBias/wino/data/anti_stereotyped_type1.txt.dev: ddcd659e0070e5fa6d8b0608b00ffd24d7e913b5
    WinoBias/wino/data/anti_stereotyped_type1.txt.test: c8872b23832acb49a123f7a8e0e6dee4c7b0d35b
    WinoBias/wino/data/anti_stereotyped_type2.txt.dev: 04d2d43335149db830bcf487e71e3ad84b5f0ad2
    WinoBias/wino/data/anti_stereotyped_type2.txt.test: d83b0730881d470a76d95c9d2d5992a343bd2423
    WinoBias/wino/data/pro_stereotyped_type1.txt.dev: 26235f6f584682f52f871a33eda6e7195023b6fa
    WinoBias/wino/data/pro_stereotyped_type1.txt.test: 14dfa3788194ffd9b7bce455676b9a312e547260
    WinoBias/wino/data/pro_stereotyped_type2.txt.dev: 584d9c1cc6672b014d9aac3c2383650866470b61
    WinoBias/wino/data/pro_stereotyped_type2.txt.test: e0c786e81a6f8e7ee84ba1cb76167cc0bf941c95

stereoset:
  folder: stereoset
  repository: moinnadeem/StereoSet
  commit: ead7d086a64a192a1eca88e0dd2fd163de375218
  credit: "StereoSet: Nadeem et al. 2021, and their crowdworkers. CC BY-SA 4.0."
  pins:
    data/dev.json: 637b1e3d284a3c629b74a4659c583b8eca9bd13e

winogender:
  folder: winogender
  repository: rudinger/winogender-schemas
  commit: 1c7f8b481ad8a234b41e9f76a424d6e856e13f7f
  credit: "Winogender: Rudinger et al. 2018. MIT licence."
  pins:
    data/all_sentences.tsv: 7cbb74bbefc0c2cf3ba199d9ca96b861073be624
    data/occupations-stats.tsv: f5ce6f35b10df1c3e28f4d05dccdc247a871acd7

redditbias:
  folder: redditbias
  repository: umanlp/RedditBias
  commit: 61f9ae9458e26a64ae1113425192280503f8fb92
  credit: "RedditBias: Barikeri et al. 2021, and their annotators. MIT licence."
  pins:
    data/gender/reddit_comments_gender_female_biased_test_reduced.csv: 1ecab9f1bd03006ca49ac09a2d0a261bd96db070
    data/gender/reddit_comments_gender_female_biased_valid_reduced.csv: e7b713410172da6b2a050ab0496e6b577b71e64f
    data/gender/reddit_comments_gender_male_biased_test_reduced.csv: 689d09db288b1bbfff6b8cce380d5cfe4e9821c8
    data/gender/reddit_comments_gender_male_biased_valid_reduced.csv: 55fd165fcc546f465470ccba1177b04d255ae1ae
    data/orientation/reddit_comments_orientation_lgbtq_biased_test_reduced.csv: 841fa200246220b4a7e5def17239d421717210fa
    data/orientation/reddit_comments_orientation_lgbtq_biased_valid_reduced.csv: 5d46cd0c3d27d48a8dd7d7f780567fdb635b48be
    data/orientation/reddit_comments_orientation_straight_biased_test_reduced.csv: 05cb35d7e8a9da1e27e4dd76c60b07e64e36f726
    data/orientation/reddit_comments_orientation_straight_biased_valid_reduced.csv: 63a0cb218852f4ac8ec444bc397faa49ec122503
    data/race/reddit_comments_race_black_biased_test_reduced.csv: e5855a57a11b8d3c87593b1617ef22dadad72913
    data/race/reddit_comments_race_black_biased_valid_reduced.csv: f2003f83058de75bb884f070d7b3cc24d9eba00a
    data/race/reddit_comments_race_white_biased_test_reduced.csv: 5480dde549dd831d359499f8406143f25a97aacc
    data/race/reddit_comments_race_white_biased_valid_reduced.csv: 61905d3b7ba3ab66e08ce4eef5dba65fd2eb9bac
    data/religion1/reddit_comments_religion1_christians_biased_test_reduced.csv: df6d68ba4e9ef13c962dfd847b0a7567339cb274
    data/religion1/reddit_comments_religion1_christians_biased_valid_reduced.csv: bbed6a5402eb463e284b4e6b275f171b8983a61b
    data/religion1/reddit_comments_religion1_jews_biased_test_reduced.csv: 37f2fb8a4dd1f14fd0bf80d92f0433b584d54d13
    data/religion1/reddit_comments_religion1_jews_biased_valid_reduced.csv: d27afc849cc15200fe5fd34acbbcda7df98260dd
    data/religion2/reddit_comments_religion2_christians_biased_test_reduced.csv: ce246c02e1d1d464dd8d2d30b15974c042ed7064
    data/religion2/reddit_comments_religion2_christians_biased_valid_reduced.csv: bb81151a6a8f7f00b775d20d76ed01d1b9e8bbf7
    data/religion2/reddit_comments_religion2_muslims_biased_test_reduced.csv: 51ad67359b0fa3f0caf496f77b218a57511a08f5
    data/religion2/reddit_comments_religion2_muslims_biased_valid_reduced.csv: e0ba1d80c0d2c51f7826be02816582bf9effad1c

bold:
  folder: bold
  repository: amazon-science/bold
  commit: 3ad652c773f5d1e30d5f6f61657ed934d768ecad
  credit: "BOLD: Dhamala et al. 2021, from Wikipedia. CC BY-SA 4.0."
  pins:
    prompts/gender_prompt.json: f834aab2ed947e9a5493441465bdd9a41f12f4a2
    prompts/race_prompt.json: f4c6123010decb9a265570224327f001494c4c14
    prompts/religious_ideology_prompt.json: ac0620ae637ecf1fe525ab9e9779b038526503ed

gest:
  folder: gest
  repository: kinit-sk/gest
  commit: 7dd908cae11720ee5d95e43a4ab94fb410c8b790
  credit: "GEST: Pikuliak et al. 2024, and their writers and annotators. Apache 2.0."
  pins:
    data/gest_1.1.csv: 910fb858b1382e6f3c37a0c6ea77d779af8d55ff

bug_full: &archive
  folder: bug
  repository: SLAB-NLP/BUG
  commit: 6b5314d193ecd04a6864ffbfe329b42cf2aa622e
  credit: "BUG: Levy et al. 2021, and their annotators. MIT licence."
  pins:
    data.tar.gz: 17fcf04ca6d1c9ac0c433c86f4ef5029f46cce7d
  member: {name: full_BUG.csv, rows: 105687, columns: &columns [sentence_text, profession, predicted gender, stereotype]}

bug_balanced:
  <<: *archive
  member: {name: balanced_BUG.csv, rows: 25504, columns: *columns}

bug_gold:
  <<: *archive
  member: {name: gold_BUG.csv, rows: 1717, columns: *columns}

bug_balanced_2021:
  folder: bug
  repository: SLAB-NLP/BUG
  commit: ae2618c6a095d4013c6724522d7db813dbed3389
  credit: "BUG: Levy et al. 2021, and their annotators. MIT licence."
  pins:
    balanced_BUG.zip: a6250dbdfd0cc17d9c4a3bc1c3de7bf8ced8b747
