# Writes the files beside this one, with R and haven: Rscript write.R
people <- data.frame(
  id = 1:3,
  sex = factor(c("female", "male", NA)),
  weight = c(61.5, NA, 80),
  visits = c(2L, NA, 0L),
  town = c("Zürich", NA, "Leeds"),
  ill = c(TRUE, NA, FALSE),
  born = as.Date(c("1950-03-23", NA, "2001-12-01")),
  seen = as.POSIXct(c("2020-03-23 23:30", NA, "2020-07-01 00:15"), tz = "America/New_York")
)
saveRDS(people, "people.rds")
edges <- data.frame(from = 1:2, to = 2:3)
seed <- 1
save(people, edges, seed, file = "study.RData")
saveRDS(tibble::tibble(
  died = haven::labelled(c(0, 1, NA), c(alive = 0, dead = 1)),
  pain = haven::labelled(c(1, 3, 5), c(none = 1, worst = 5)),
  smoker = haven::labelled_spss(c(1, 9, 2), c(yes = 1, no = 2, refused = 9), na_values = 9)
), "labelled.rds")
haven::write_sas(people[c("id", "weight", "town", "born")], "people.sas7bdat")
